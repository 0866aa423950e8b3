// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/dpu.h"

#include <algorithm>
#include <bit>

#include "userspace/base/half.h"
#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3576 {

// A record holds eight channels: int32 biases, int16 input-sum factors (not in a depthwise
// record), int16 gains. A table of biases alone has one factor, in place of the shift word.
Dpu::Coefficients Dpu::FetchCoefficients(int channel, uint32_t word) const {
  const size_t size = biases_only_ ? 32 : shape_.depthwise ? 48 : 64;
  const Bytes record =
      Fetch(task_.bus, "coefficients", coefficient_address_ + channel / 8 * size, size);
  const int lane = channel % 8;
  const auto bias = Load<int32_t>(record, 4 * lane);
  if (biases_only_) return {bias, static_cast<int16_t>(word), 1};
  const auto gain = Load<int16_t>(record, size - 16 + 2 * lane);
  ExpectThat(gain >= 0, rdma::kCoefficientAddress,
             "points at a negative gain, whose effect is unknown");
  return {bias, shape_.depthwise ? 0 : Load<int16_t>(record, 32 + 2 * lane),
          shift_word_address_ % 16 == 0 ? gain : int16_t{0}};
}

void Dpu::ConvertChannel(const Sums& sums, int channel, uint32_t word, ByteView second,
                         ByteSpan plane) const {
  const size_t lane_offset = channel % writer_.lanes * (16 / writer_.lanes);
  const Coefficients k = FetchCoefficients(channel, word);
  const SignedShift shift(task_, biases_only_ ? 0 : word);
  for (size_t pixel = 0; pixel < sums.inputs.size(); ++pixel) {
    const size_t from = pixel * shape_.channels + channel;
    const size_t to = pixel * 16 + lane_offset;
    const size_t real =
        (channel / kHalfLanes * sums.inputs.size() + pixel) * kHalfLanes + channel % kHalfLanes;
    if (format_ == Format::kFloat) {
      Store<float>(plane, to, sums.reals[real]);
    } else if (format_ == Format::kHalf) {
      const float value =
          (sums.reals[real] + std::bit_cast<float>(k.bias)) * FromHalf(k.gain) * converter_.gain();
      Store<uint16_t>(plane, to, narrows_ ? ToHalf(value) : std::bit_cast<uint32_t>(value));
    } else {
      const int64_t whole = sums.products[from] + int64_t{k.input_sum_factor} * sums.inputs[pixel];
      const int64_t sum = RoundShift(whole, sum_shift_, Ties::kToEven) + k.bias;
      if (sum != static_cast<int32_t>(sum)) {
        Stall("a biased sum leaves 32 bits; whether it wraps or saturates is unknown");
      }
      const int64_t value = shift.Apply(sum * k.gain);
      if (format_ == Format::kInt8) {
        plane[to] = second_ ? converter_.ToInt8(value, channel, &*second_, second[to])
                            : converter_.ToInt8(value, channel);
      } else {
        Store<int32_t>(plane, to, value + converter_.offset());
      }
    }
  }
}

// Converts a group by the fast path. Returns false if the group needs the general one.
bool Dpu::ConvertPlainly(const Sums& sums, int group, uint32_t word, ByteSpan plane) const {
  PlainStage stage;
  const int first = group * PlainStage::kLanes;
  if (format_ != Format::kInt8 || second_ || sum_shift_ > 0 ||
      first + PlainStage::kLanes > shape_.channels || task_.Assumes("arithmetic", "scalar") ||
      !converter_.FillIn(stage) || !SignedShift(task_, biases_only_ ? 0 : word).FillIn(stage)) {
    return false;
  }
  for (int lane = 0; lane < PlainStage::kLanes; ++lane) {
    const Coefficients k = FetchCoefficients(first + lane, word);
    stage.biases[lane] = k.bias;
    stage.input_sum_factors[lane] = k.input_sum_factor;
    stage.gains[lane] = k.gain;
  }
  return ConvertPixels(stage, &sums.products[first], shape_.channels, sums.inputs.data(),
                       sums.inputs.size(), plane.data());
}

// A pass still has two atoms for each pixel, which now hold 8 of its 32 channels.
void Dpu::WritePartialInt32(const Sums& sums, uint32_t word) const {
  for (int group = 0; group < DivideUp(shape_.channels, 16); ++group) {
    Bytes plane(sums.inputs.size() * 16);
    const int first = group / 2 * 32 + group % 2 * 4;
    for (int channel = first; channel < std::min(first + 4, shape_.channels); ++channel) {
      ConvertChannel(sums, channel, word, {}, plane);
    }
    if (task_.Assumes("zero-atoms", "on")) std::fill_n(plane.begin(), 16, 0);
    writer_.WriteGroup(group, plane);
  }
}

// Writes the raw sums. Every 32 channels form two halves of 16, which alternate along the pixels.
void Dpu::WriteDenseInt32(const Sums& sums) const {
  const size_t pixels = sums.inputs.size();
  for (int group = 0; group < writer_.groups(); ++group) {
    Bytes plane(pixels * 16);
    for (size_t atom = 0; atom < pixels; ++atom) {
      const size_t slot = group / 4 % 2 * pixels + atom;
      const size_t first = group / 8 * 32 + slot % 2 * 16 + group % 4 * 4;
      std::memcpy(&plane[atom * 16], &sums.products[slot / 2 * shape_.channels + first], 16);
    }
    writer_.WriteGroup(group, plane);
  }
}

void Dpu::Run(const Sums& sums) const {
  if (format_ == Format::kDenseInt32) return WriteDenseInt32(sums);

  const auto word = Load<uint32_t>(Fetch(task_.bus, "the shift word", shift_word_address_, 4), 0);
  if (format_ == Format::kPartialInt32) return WritePartialInt32(sums, word);
  for (int group = 0; group < writer_.groups(); ++group) {
    const Bytes second = second_ ? second_->FetchGroup(group) : Bytes();
    Bytes plane(sums.inputs.size() * 16, Writer::kDeadLane);
    const int end = ConvertPlainly(sums, group, word, plane)
                        ? 0
                        : std::min((group + 1) * writer_.lanes, shape_.channels);
    for (int channel = group * writer_.lanes; channel < end; ++channel) {
      ConvertChannel(sums, channel, word, second, plane);
    }
    writer_.WriteGroup(group, plane);
  }
}

}  // namespace rocket::sim::rk3576
