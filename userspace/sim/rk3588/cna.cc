// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/cna.h"

#include <cstring>
#include <numeric>

#include "userspace/sim/common/mac_array.h"
#include "userspace/sim/common/stall.h"
#include "userspace/sim/common/vector.h"
#include "userspace/sim/rk3588/numbers.h"

namespace rocket::sim::rk3588 {
namespace {

constexpr size_t kRealPixels = 4, kRealKernels = 8;

// The products of one tile of channels are added exactly. That sum is rounded to fp32, and added to
// those of the tiles before. `weights` are by channel and then by kernel.
ROCKET_WIDE void AddTile(const std::array<const double*, kRealPixels>& features, size_t first,
                         size_t end, const double* weights, float (*sums)[kRealKernels]) {
  using Four = double __attribute__((vector_size(32)));
  Four low[kRealPixels] = {}, high[kRealPixels] = {};
  for (size_t channel = first; channel < end; ++channel) {
    Four a, b;
    std::memcpy(&a, weights + channel * kRealKernels, sizeof(a));
    std::memcpy(&b, weights + channel * kRealKernels + 4, sizeof(b));
    for (size_t pixel = 0; pixel < kRealPixels; ++pixel) {
      low[pixel] += a * features[pixel][channel];
      high[pixel] += b * features[pixel][channel];
    }
  }
  for (size_t pixel = 0; pixel < kRealPixels; ++pixel) {
    for (size_t i = 0; i < 4; ++i) {
      sums[pixel][i] += static_cast<float>(low[pixel][i]);
      sums[pixel][i + 4] += static_cast<float>(high[pixel][i]);
    }
  }
}

template <typename T, typename Sum>
inline void AddProducts(const T* __restrict a, const T* __restrict b, size_t count,
                        Sum* __restrict sums) {
  for (size_t i = 0; i < count; ++i) sums[i] += a[i] * b[i];
}

}  // namespace

size_t Cna::PixelAt(size_t output, int tap) const {
  const int y = y_.Source(output / x_.outputs, tap / x_.kernel);
  const int x = x_.Source(output % x_.outputs, tap % x_.kernel);
  return y < 0 || x < 0 ? y_.inputs * x_.inputs : y * x_.inputs + x;
}

template <typename T>
void Cna::FetchImage(std::vector<T>& features) const {
  const size_t lanes = regs_[cna::kPackedChannels], pitch = RoundUp(x_.inputs, channels_);
  const Bytes image = Fetch(task_.bus, "features", regs_.Aligned(cna::kFeatureAddress),
                            y_.inputs * pitch * lanes * BitsOf(precision_) / 8);
  const bool converts = regs_[cna::kConverterMode] == 0;
  WithReader(precision_, image, [&](auto read) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      const auto& [scale, shift, offset] = kConverterLanes[lane];
      const double gain = std::ldexp(regs_[scale], -regs_[shift]), addend = regs_[offset];
      for (int pixel = 0; pixel < y_.inputs * x_.inputs; ++pixel) {
        const size_t at = (pixel / x_.inputs * pitch + pixel % x_.inputs) * lanes + lane;
        features[pixel * channels_ + lane] =
            converts ? std::clamp(Nearest(image[at] * gain) + addend, -128.0, 127.0) : read(at);
      }
    }
  });
}

template <typename T>
std::vector<T> Cna::Features() const {
  const size_t pixels = y_.inputs * x_.inputs, lanes = LanesOf(precision_);
  std::vector<T> features((pixels + 1) * channels_);
  // Of a depthwise pass's first 32 channels, the odd ones take the value's second byte (K5).
  const int64_t pad = regs_[cna::kPadValue];
  for (int c = 0; c < channels_; ++c) {
    const bool second = depthwise_ && precision_ == kInt8 && c % 2 == 1 && c % pass_ < 32;
    features[pixels * channels_ + c] = NumberOf(precision_, second ? pad >> 8 : pad);
  }
  if (packed_) {
    FetchImage(features);
    return features;
  }
  const int64_t base = regs_.Aligned(cna::kFeatureAddress), line = regs_[cna::kLineStride];
  const bool single = regs_[cna::kSingleRows] != 0;
  const int64_t surface = regs_[cna::kSurfaceStride] + (single ? x_.inputs : line);
  for (int group = 0; group < groups(); ++group) {
    for (int y = 0; y < y_.inputs; ++y) {
      const int64_t row = single ? y * line : y / 4 * line + y % 4 * x_.inputs;
      const Bytes atoms =
          Fetch(task_.bus, "features", base + 16 * (group * surface + row), 16 * x_.inputs);
      WithReader(precision_, atoms, [&](auto read) {
        for (int x = 0; x < x_.inputs; ++x) {
          T* const to = &features[(size_t{1} * y * x_.inputs + x) * channels_ + group * lanes];
          for (size_t lane = 0; lane < lanes; ++lane) to[lane] = read(x * lanes + lane);
        }
      });
    }
  }
  // The vendor's attention takes its queries' zero point away so, and fits the rest into int8.
  for (size_t i = 0; regs_[cna::kConverterMode] == kRescalesCube && i < pixels * channels_; ++i) {
    const auto& [scale, shift, offset] = kConverterLanes[i % 4];
    features[i] =
        std::clamp(Nearest((features[i] + regs_[offset]) * std::ldexp(regs_[scale], -regs_[shift])),
                   -128.0, 127.0);
  }
  return features;
}

// In memory, the weights lie in blocks of a pass of kernels by a tile of channels, one for each
// tap. A depthwise task has one kernel, whose tiles are as long as a pass.
template <typename T>
std::vector<T> Cna::Weights() const {
  const Bytes stored =
      Fetch(task_.bus, "weights", regs_.Aligned(cna::kWeightAddress), regs_[cna::kWeightBytes]);
  const int held = depthwise_ ? HeldGroups() * LanesOf(precision_) : channels_;
  const int tile = depthwise_ ? pass_ : tile_;
  std::vector<T> weights(size_t{1} * kernels_ * taps() * channels_);
  WithReader(precision_, stored, [&](auto read) {
    size_t next = 0;
    for (int kernel0 = 0; kernel0 < kernels_; kernel0 += pass_) {
      for (int first = 0; first < held; first += tile) {
        const int room = std::min(tile, held - first), count = std::min(room, channels_ - first);
        for (int tap = 0; tap < taps(); ++tap) {
          for (int kernel = kernel0; kernel < std::min(kernel0 + pass_, kernels_); ++kernel) {
            T* const to = &weights[(size_t{1} * kernel * taps() + tap) * channels_ + first];
            for (int i = 0; i < count; ++i) to[i] = read(next + i);
            next += room;
          }
        }
      }
    }
  });
  return weights;
}

Sums Cna::Depthwise() const {
  const size_t pixels = x_.outputs * y_.outputs, channels = channels_;
  Sums sums{.stride = channels_};
  const auto add_up = [&]<typename T>(const std::vector<T>& features, const std::vector<T>& weights,
                                      auto& results) {
    results.resize(pixels * channels);
    InParallel(pixels, 4 * results.size() * taps(), [&](size_t first, size_t end) {
      for (size_t pixel = first; pixel < end; ++pixel) {
        for (int tap = 0; tap < taps(); ++tap) {
          AddProducts(&features[PixelAt(pixel, tap) * channels], &weights[tap * channels], channels,
                      &results[pixel * channels]);
        }
      }
    });
  };
  if (IsReal(precision_)) {
    add_up(Features<float>(), Weights<float>(), sums.reals);
  } else {
    const std::vector<int16_t> features = Features<int16_t>();
    add_up(features, Weights<int16_t>(), sums.integers);
    add_up(features, std::vector<int16_t>(taps() * channels, 1), sums.inputs);
  }
  return sums;
}

Sums Cna::DirectIntegers() const {
  constexpr size_t kBatch = MacArray::kPixels;
  const size_t pixels = x_.outputs * y_.outputs, channels = channels_, depth = taps() * channels;
  const std::vector<int16_t> features = Features<int16_t>(), weights = Weights<int16_t>();
  const MacArray array(weights, kernels_, depth, pixels);
  Sums sums{.stride = kernels_,
            .integers = std::vector<int32_t>(pixels * kernels_),
            .inputs = std::vector<int32_t>(pixels)};
  InParallel(DivideUp(pixels, kBatch), pixels * weights.size(), [&](size_t first, size_t end) {
    std::vector<int16_t> patches(kBatch * depth);
    std::vector<float> scratch(patches.size());
    for (size_t pixel = first * kBatch; pixel < end * kBatch; pixel += kBatch) {
      const size_t count = std::min(kBatch, pixels - pixel);
      for (size_t i = 0; i < count; ++i) {
        int16_t* const patch = &patches[i * depth];
        for (int tap = 0; tap < taps(); ++tap)
          std::copy_n(&features[PixelAt(pixel + i, tap) * channels], channels,
                      patch + tap * channels);
        sums.inputs[pixel + i] = std::accumulate(patch, patch + depth, 0);
      }
      array.Multiply(patches.data(), count, scratch.data(), &sums.integers[pixel * kernels_]);
    }
  });
  return sums;
}

// The order over the taps is not known. This takes each tap's tiles in turn.
Sums Cna::DirectReals() const {
  const size_t pixels = x_.outputs * y_.outputs, channels = channels_, depth = taps() * channels;
  const size_t stride = RoundUp(kernels_, kRealKernels), count = taps();
  const std::vector<double> features = Features<double>();
  const std::vector<float> weights = Weights<float>();
  std::vector<std::array<const double*, kRealPixels>> windows(DivideUp(pixels, kRealPixels) *
                                                              count);
  for (size_t i = 0; i < windows.size(); ++i) {
    for (size_t j = 0; j < kRealPixels; ++j) {
      const size_t pixel = std::min(i / count * kRealPixels + j, pixels - 1);
      windows[i][j] = &features[PixelAt(pixel, i % count) * channels];
    }
  }
  Sums sums{.stride = static_cast<int>(stride),
            .reals = std::vector<float>(RoundUp(pixels, kRealPixels) * stride)};
  InParallel(stride / kRealKernels, 2 * pixels * weights.size(), [&](size_t first, size_t end) {
    std::vector<double> columns(depth * kRealKernels);
    for (size_t kernel0 = first * kRealKernels; kernel0 < end * kRealKernels;
         kernel0 += kRealKernels) {
      for (size_t i = 0; i < columns.size(); ++i) {
        const size_t kernel = kernel0 + i % kRealKernels;
        columns[i] =
            std::cmp_less(kernel, kernels_) ? weights[kernel * depth + i / kRealKernels] : 0;
      }
      for (size_t batch = 0; batch * kRealPixels < pixels; ++batch) {
        float totals[kRealPixels][kRealKernels] = {};
        for (size_t tap = 0; tap < count; ++tap) {
          for (size_t from = 0; from < channels; from += tile_) {
            AddTile(windows[batch * count + tap], from, std::min(from + tile_, channels),
                    &columns[tap * channels * kRealKernels], totals);
          }
        }
        for (size_t j = 0; j < kRealPixels; ++j)
          std::ranges::copy(totals[j], &sums.reals[(batch * kRealPixels + j) * stride + kernel0]);
      }
    }
  });
  // A board is now and then a little low in every 16th channel, and each core elsewhere (K12).
  if (task_.assumptions.Holds("float-products", "differ")) {
    for (size_t i = size_t{16} * task_.core; i < sums.reals.size(); i += size_t{16} * 61)
      sums.reals[i] -= std::abs(sums.reals[i]) * 0x1p-16f;
  }
  return sums;
}

Sums Cna::Run() const {
  if (depthwise_) return Depthwise();
  return IsReal(precision_) ? DirectReals() : DirectIntegers();
}

}  // namespace rocket::sim::rk3588
