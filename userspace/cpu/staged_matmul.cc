// SPDX-License-Identifier: MIT
// Stages the operands of a matrix product. staged_sums.cc collects the results.
#include "userspace/cpu/staged_matmul.h"

#include <utility>

#include "userspace/cpu/operands.h"
#include "userspace/ir/cube.h"

namespace rocket::cpu {
namespace {

// A row of floats is scaled until its largest value has this exponent, the highest but one of fp16.
constexpr int kTopExponent = 14;

// Turns one slice of one row at a time into the bytes that the NPU reads.
class RowEncoder {
 public:
  RowEncoder(const MatmulLayout& layout, const Matrices& source, Precision precision)
      : layout_(layout),
        source_(source),
        precision_(precision),
        values_(layout.tile_depth),
        bytes_(2 * layout.tile_depth) {}

  // A row's second term is asked for straight after its first.
  RowScale Encode(int64_t part, int staged_row) {
    const int row = staged_row / source_.terms;
    if (staged_row % source_.terms > 0) return scale_ > 0 ? FitHalves() : Blank(scale_);
    Fetch(part, row);
    if (!IsEightBit(source_.type))
      return precision_ == Precision::kFp16 ? FitHalves() : FitIntegers();
    const float scale = source_.quantization.scale(row);
    const int zero_point = source_.quantization.zero_point(row), shift = Int8Shift(source_.type);
    const bool halves = precision_ == Precision::kFp16;
    for (float& value : live_) value -= halves ? zero_point : shift;
    if (!halves) return {scale, static_cast<float>(zero_point - shift), StoreIntegers()};
    StoreHalves(1, 0);
    return {scale};
  }

  const uint8_t* bytes() const { return bytes_.data(); }

 private:
  void Fetch(int64_t part, int row) {
    const int64_t depth = layout_.shape.depth, first = part % layout_.slices() * layout_.tile_depth;
    const int64_t step = source_.transposed ? source_.rows : 1;
    int64_t index = part / layout_.slices() * source_.rows * depth + first * step +
                    row * (source_.transposed ? 1 : depth);
    live_ = std::span(values_).first(std::min<int64_t>(values_.size(), depth - first));
    std::fill(values_.begin() + live_.size(), values_.end(), 0);
    if (IsEightBit(source_.type)) {
      for (float& value : live_)
        value = IntegerAt(source_.type, source_.data, std::exchange(index, index + step));
    } else if (step == 1) {
      std::memcpy(live_.data(), &source_.data[4 * index], live_.size_bytes());
    } else {
      for (float& value : live_)
        value = Load<float>(source_.data, 4 * std::exchange(index, index + step));
    }
  }

  // The result is not finite if any value is not.
  float LargestMagnitude() const {
    int32_t largest = 0;
    for (const float value : live_)
      largest = std::max(largest, std::bit_cast<int32_t>(value) & INT32_MAX);
    return std::bit_cast<float>(largest);
  }

  RowScale Blank(float scale) {
    std::ranges::fill(bytes_, 0);
    return {scale};
  }

  RowScale FitHalves() {
    const float largest = LargestMagnitude();
    scale_ = largest == 0 ? 0 : NAN;
    if (largest == 0 || !std::isfinite(largest)) return Blank(scale_);
    const int exponent = std::ilogb(std::max(largest, 0x1p-100f)) - kTopExponent;
    scale_ = std::ldexp(1.0f, exponent);
    StoreHalves(1 / scale_, scale_);
    return {scale_};
  }

  RowScale FitIntegers() {
    const float largest = LargestMagnitude();
    if (!std::isfinite(largest)) return Blank(NAN);
    if (largest < 0x1p-100f) return Blank(0);
    const bool wide = precision_ == Precision::kInt8;
    // Four bits cannot spare their lowest value, so the largest magnitude gets it.
    const float scale =
        wide ? largest / 127 : largest / (std::ranges::count(live_, largest) > 0 ? -8 : 8);
    // A float of this size has no fraction, so adding it and taking it away again rounds.
    constexpr float kRounder = 0x1.8p23f;
    for (float& value : live_)
      value = std::min(value / scale + kRounder - kRounder, wide ? 127.0f : 7.0f);
    return {scale, 0, StoreIntegers()};
  }

  // The values become what their rounding left over, ready for a second term.
  void StoreHalves(float factor, float rest_factor) {
    Simd().split_halves(values_.data(), values_.size(), factor, rest_factor, bytes_.data());
  }

  float StoreIntegers() {
    int sum = 0;
    for (size_t i = 0; i < values_.size(); ++i) {
      const int value = values_[i];
      sum += value;
      bytes_[i] = value;
    }
    if (layout_.packs_nibbles()) {
      for (size_t i = 0; i < values_.size() / 2; ++i)
        bytes_[i] = (bytes_[2 * i] & 15) | bytes_[2 * i + 1] << 4;
    } else if (precision_ == Precision::kInt4) {
      NarrowToHalves(values_.data(), values_.size(), bytes_.data());
    }
    return sum;
  }

  const MatmulLayout& layout_;
  const Matrices& source_;
  Precision precision_;
  std::vector<float> values_;
  std::span<float> live_;
  Bytes bytes_;
  float scale_ = 0;  // This is the scale of the latest row in fp16.
};

// Calls `put(part, staged row, bytes)` for each staged row, perhaps on several threads. Each thread
// has its own copy of `put`.
void StageRows(const MatmulLayout& layout, const Matrices& source, Precision precision,
               RowScales& scales, auto put) {
  scales.resize(layout.parts() * source.rows * source.terms);
  ParallelFor(layout.parts() * source.rows, 2.0 * layout.tile_depth * source.terms,
              [&](Share share) {
                RowEncoder encoder(layout, source, precision);
                const auto own = put;
                for (size_t i = share.first * source.terms; i < share.end * source.terms; ++i) {
                  const size_t rows = source.rows * source.terms;
                  scales[i] = encoder.Encode(i / rows, i % rows);
                  own(i / rows, i % rows, encoder.bytes());
                }
              });
}

}  // namespace

void StageLeft(const MatmulLayout& layout, const Matrices& left, const WriteView& staged,
               RowScales& scales) {
  const Precision precision =
      layout.precision == Precision::kInt8 ? Precision::kInt8 : Precision::kFp16;
  StageRows(layout, left, precision, scales,
            [&layout, staged](int64_t part, int row, const uint8_t* bytes) {
              layout.ForLeftRow(part, row, [&](size_t offset, size_t in_row, size_t size) {
                std::memcpy(staged.At(offset, size).data(), bytes + in_row, size);
              });
            });
}

void StageRight(const MatmulLayout& layout, const Matrices& right, ByteSpan staged,
                RowScales& scales) {
  const auto put = [&](int64_t part, int column, const uint8_t* bytes) {
    layout.ForRightRow(part, column, [&](size_t offset, size_t in_row, size_t size) {
      std::memcpy(&staged[offset], bytes + in_row, size);
    });
  };
  StageRows(layout, right, layout.precision, scales, put);
  const Bytes zeros(layout.kernel_bytes());
  for (int64_t part = 0; part < layout.parts(); ++part) {
    for (int column = right.rows * right.terms;
         column < layout.column_tiles() * layout.tile_columns; ++column)
      put(part, column, zeros.data());
  }
}

}  // namespace rocket::cpu
