// SPDX-License-Identifier: MIT
// Stages the operands of a matrix product. staged_sums.cc collects the results.
#include "userspace/cpu/staged_matmul.h"

#include <array>
#include <numeric>
#include <utility>

#include "userspace/cpu/operands.h"
#include "userspace/cpu/rotation.h"
#include "userspace/ir/cube.h"

namespace rocket::cpu {
namespace {

// A row of floats is scaled until its largest value has this exponent, the highest but one of fp16.
constexpr int kTopExponent = 14;

// Turns one slice of one row at a time into the bytes that the NPU reads.
class RowEncoder {
 public:
  RowEncoder(const MatmulLayout& layout, const Matrices& source, Precision precision)
      : layout_(layout), source_(source), precision_(precision) {
    if (layout.tile_depth > std::ssize(floats_[0]))
      Fail(ErrorKind::kInternal, "a slice of {} values is too deep", layout.tile_depth);
  }

  // A row's second term is asked for straight after its first.
  RowScale Encode(int64_t part, int staged_row) {
    if (staged_row % source_.terms > 0) return SecondTerm();
    const int row = staged_row / source_.terms;
    Fetch(part, row);
    if (!IsEightBit(source_.type)) return FitFloats();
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
    values_ = std::span(floats_[0]).first(layout_.tile_depth);
    bytes_ = std::span(staged_).first(2 * values_.size());
    live_ = values_.first(std::min<int64_t>(values_.size(), depth - first));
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

  RowScale Blank(float scale) {
    std::ranges::fill(bytes_, 0);
    return {scale_ = scale};
  }

  RowScale FitFloats() {
    if (source_.rotated) {
      const Rotated rotated = Rotate(values_, floats_[1]);
      values_ = rotated.values;
      unit_ = rotated.scale;
    }
    return precision_ == Precision::kFp16 ? FitHalves() : FitIntegers();
  }

  RowScale SecondTerm() {
    if (!(scale_ > 0)) return Blank(scale_);
    if (precision_ == Precision::kFp16) return FitHalves();
    bytes_ = bytes_.last(values_.size());
    return {scale_ * unit_ / 256};
  }

  RowScale FitHalves() {
    const float largest = Simd().largest_magnitude(values_.data(), values_.size());
    if (largest == 0 || !std::isfinite(largest)) return Blank(largest == 0 ? 0 : NAN);
    const int exponent = std::ilogb(std::max(largest, 0x1p-100f)) - kTopExponent;
    scale_ = std::ldexp(1.0f, exponent);
    StoreHalves(1 / scale_, scale_);
    return {scale_ * unit_};
  }

  // The other operand has no zero point, so these need no sum.
  RowScale FitIntegers() {
    const float largest = Simd().largest_magnitude(values_.data(), values_.size());
    if (!std::isfinite(largest)) return Blank(NAN);
    if (largest < 0x1p-100f) return Blank(0);
    if (precision_ == Precision::kInt4) return FitNibbles(largest);
    scale_ = largest / 127;
    Simd().split_integers(values_.data(), values_.size(), 256 / scale_, bytes_.data(),
                          &bytes_[values_.size()]);
    return {scale_ * unit_};
  }

  // Four bits cannot spare their lowest value, so it goes to the sign of the largest magnitude.
  // Finer steps clip the largest values, and the step with the least error is taken.
  RowScale FitNibbles(float largest) {
    const auto rounded = [](float steps) {
      // A float of this size has no fraction, so adding it and taking it away again rounds.
      constexpr float kRounder = 0x1.8p23f;
      return std::min(std::max(steps + kRounder - kRounder, -8.0f), 7.0f);
    };
    const float lowest = std::ranges::count(values_, largest) > 0 ? -largest : largest;
    float factor = 0, least_error = HUGE_VALF;
    for (int steps = 8; steps <= 12; ++steps) {
      const float tried = steps / lowest;
      // Several totals let the loop be vectorised.
      std::array<float, 8> totals{};
      for (size_t i = 0; i < values_.size(); i += totals.size()) {
        for (size_t lane = 0; lane < totals.size(); ++lane) {
          const float value = values_[i + lane] * tried, lost = rounded(value) - value;
          totals[lane] += lost * lost;
        }
      }
      const float error = std::accumulate(totals.begin(), totals.end(), 0.0f) / (steps * steps);
      if (error < least_error) least_error = error, factor = tried;
    }
    for (float& value : values_) value = rounded(value * factor);
    StoreIntegers();
    return {unit_ / factor};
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
  // These are members, so that staging allocates nothing.
  std::array<float, kMaxRotatedValues> floats_[2];
  std::array<uint8_t, 2 * kMaxRotatedValues> staged_;
  std::span<float> values_;  // This is the whole slice,
  std::span<float> live_;    // and this the part of it that is no padding.
  ByteSpan bytes_;
  float scale_ = 0;  // This is the scale of the latest term, in units of the next.
  float unit_ = 1;   // This is what one of the values stands for.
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

void PutColumn(const MatmulLayout& layout, int64_t part, int column, const uint8_t* bytes,
               ByteSpan staged) {
  layout.ForRightRow(part, column, [&](size_t offset, size_t in_row, size_t size) {
    std::memcpy(&staged[offset], bytes + in_row, size);
  });
}

// Fills the columns that round the last tile up.
void ClearColumnsFrom(const MatmulLayout& layout, int first, ByteSpan staged) {
  const Bytes zeros(layout.kernel_bytes());
  for (int64_t part = 0; part < layout.parts(); ++part) {
    for (int column = first; column < layout.column_tiles() * layout.tile_columns; ++column)
      PutColumn(layout, part, column, zeros.data(), staged);
  }
}

}  // namespace

void StageLeft(const MatmulLayout& layout, const Matrices& left, const WriteView& staged,
               RowScales& scales) {
  const Precision precision =
      layout.precision == Precision::kInt8 ? Precision::kInt8 : Precision::kFp16;
  StageRows(layout, left, precision, scales,
            [&layout, staged](int64_t part, int row, const uint8_t* bytes) {
              layout.ForLeftRow(part, row, [&](size_t offset, size_t in_row, size_t size) {
                uint8_t* const to = staged.At(offset, size).data();
                // A copy of a known size needs no call.
                size == kAtomBytes ? std::memcpy(to, bytes + in_row, kAtomBytes)
                                   : std::memcpy(to, bytes + in_row, size);
              });
            });
}

void StageRight(const MatmulLayout& layout, const Matrices& right, ByteSpan staged,
                RowScales& scales) {
  StageRows(layout, right, layout.precision, scales,
            [&](int64_t part, int column, const uint8_t* bytes) {
              PutColumn(layout, part, column, bytes, staged);
            });
  ClearColumnsFrom(layout, right.rows * right.terms, staged);
}

std::vector<float> StageColumns(const MatmulLayout& layout, ColumnSource source, ByteSpan staged) {
  const size_t columns = layout.shape.columns;
  std::vector<float> scales(layout.slices() * columns);
  ParallelFor(columns, 8.0 * layout.shape.depth, [&](Share share) {
    std::vector<float> weights(layout.shape.depth);
    const Quantization none;
    const Matrices one{
        DataType::kFloat32,
        ByteView(reinterpret_cast<const uint8_t*>(weights.data()), 4 * weights.size()),
        none,
        1,
        false,
        1,
        true};
    RowEncoder encoder(layout, one, Precision::kInt8);
    for (size_t column = share.first; column < share.end; ++column) {
      source({static_cast<int>(column), weights});
      for (int slice = 0; slice < layout.slices(); ++slice) {
        scales[slice * columns + column] = encoder.Encode(slice, 0).scale;
        PutColumn(layout, slice, column, encoder.bytes(), staged);
      }
    }
  });
  ClearColumnsFrom(layout, columns, staged);
  return scales;
}

}  // namespace rocket::cpu
