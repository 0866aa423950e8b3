// SPDX-License-Identifier: MIT
#include "userspace/cpu/staged_matmul.h"

#include <utility>

#include "userspace/base/half.h"
#include "userspace/cpu/kernels.h"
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
    if (staged_row % source_.terms > 0) return FitRemainder();
    Fetch(part, row);
    if (!IsEightBit(source_.type))
      return precision_ == Precision::kFp16 ? FitHalves() : FitIntegers();
    const float scale = source_.quantization.scale(row);
    const int zero_point = source_.quantization.zero_point(row), shift = Int8Shift(source_.type);
    const bool halves = precision_ == Precision::kFp16;
    for (float& value : live_) value -= halves ? zero_point : shift;
    if (!halves) return {scale, static_cast<float>(zero_point - shift), StoreIntegers()};
    StoreHalves();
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
    const float factor = std::ldexp(1.0f, -exponent);
    for (float& value : live_) value *= factor;
    StoreHalves();
    scale_ = std::ldexp(1.0f, exponent);
    return {scale_};
  }

  RowScale FitRemainder() {
    const float first_scale = scale_;
    if (!(first_scale > 0)) return Blank(first_scale);
    for (size_t i = 0; i < live_.size(); ++i)
      live_[i] = (live_[i] - FromHalf(Load<uint16_t>(bytes_, 2 * i))) * first_scale;
    return FitHalves();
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

  void StoreHalves() { kKernels.to_halves(values_.data(), bytes_.data(), values_.size()); }

  float StoreIntegers() {
    int sum = 0;
    for (size_t i = 0; i < values_.size(); ++i) {
      const int value = values_[i];
      sum += value;
      bytes_[i] = value;
    }
    for (size_t i = 0; precision_ == Precision::kInt4 && i < values_.size() / 2; ++i) {
      bytes_[i] = (bytes_[2 * i] & 15) | bytes_[2 * i + 1] << 4;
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

// Adds up the terms of a split product, a row at a time.
class TermAdder {
 public:
  TermAdder(const MatmulLayout& layout, const RowScales& left, const RowScales& right,
            const SplitOperands& operands)
      : layout_(layout),
        left_(left),
        right_(right),
        x_(operands.left),
        w_(operands.right),
        sums_(w_.rows) {}

  // Takes the staged rows in order. Returns a row's results with its last term, and else nothing.
  std::span<const double> Add(size_t staged_row, std::span<const double> values) {
    const int term = staged_row % x_.terms;
    if (term == 0) std::ranges::fill(sums_, 0);
    for (size_t n = 0; n < sums_.size(); ++n)
      sums_[n] += w_.terms == 1 ? values[n] : values[2 * n] + values[2 * n + 1];
    if (term + 1 < x_.terms) return {};
    const size_t matrix = staged_row / x_.terms / x_.rows, m = staged_row / x_.terms % x_.rows;
    for (size_t n = 0; n < sums_.size(); ++n) {
      if (!(Underflow(matrix, m, n) <= kMaxUnderflow * std::abs(sums_[n])))
        sums_[n] = Exact(matrix, m, n);
    }
    return sums_;
  }

 private:
  // A result that may have lost more than this share of itself is recomputed.
  static constexpr double kMaxUnderflow = 0x1p-16;

  // Bounds what a result lost through values too small for fp16, which are staged as 0. The bound
  // is NaN if an operand is not finite.
  double Underflow(size_t matrix, size_t m, size_t n) const {
    double lost = 0;
    for (size_t slice = 0, slices = layout_.slices(); slice < slices; ++slice) {
      const size_t part = matrix * slices + slice;
      const RowScale* const x = &left_[(part * x_.rows + m) * x_.terms];
      const RowScale* const w = &right_[(part * w_.rows + n) * w_.terms];
      if (x_.terms > 1) lost += double{x[1].scale} * w[0].scale;
      if (w_.terms > 1) lost += double{x[0].scale} * w[1].scale;
    }
    // Each product loses at most 2^-14 of one scale, times 2^15 of the other.
    return 2 * lost * layout_.tile_depth;
  }

  double Element(const Matrices& source, size_t matrix, size_t row, size_t k) const {
    const size_t depth = layout_.shape.depth;
    const size_t index = matrix * source.rows * depth +
                         (source.transposed ? k * source.rows + row : row * depth + k);
    if (!IsEightBit(source.type)) return Load<float>(source.data, 4 * index);
    return double{source.quantization.scale(row)} *
           (IntegerAt(source.type, source.data, index) - source.quantization.zero_point(row));
  }

  double Exact(size_t matrix, size_t m, size_t n) const {
    double sum = 0;
    for (int k = 0; k < layout_.shape.depth; ++k)
      sum += Element(x_, matrix, m, k) * Element(w_, matrix, n, k);
    return sum;
  }

  const MatmulLayout& layout_;
  const RowScales& left_;
  const RowScales& right_;
  const Matrices& x_;
  const Matrices& w_;
  std::vector<double> sums_;
};

}  // namespace

void StageLeft(const MatmulLayout& layout, const Matrices& left, const WriteView& staged,
               RowScales& scales) {
  RowEncoder encoder(layout, left,
                     layout.precision == Precision::kInt8 ? Precision::kInt8 : Precision::kFp16);
  scales.clear();
  for (int64_t part = 0; part < layout.parts(); ++part) {
    for (int row = 0; row < left.rows * left.terms; ++row) {
      scales.push_back(encoder.Encode(part, row));
      layout.ForLeftRow(part, row, [&](size_t offset, size_t in_row, size_t size) {
        std::memcpy(staged.At(offset, size).data(), encoder.bytes() + in_row, size);
      });
    }
  }
}

void StageRight(const MatmulLayout& layout, const Matrices& right, ByteSpan staged,
                RowScales& scales) {
  RowEncoder encoder(layout, right, layout.precision);
  scales.clear();
  for (int64_t part = 0; part < layout.parts(); ++part) {
    for (int column = 0; column < layout.column_tiles() * layout.tile_columns; ++column) {
      const bool real = column < right.rows * right.terms;
      if (real) scales.push_back(encoder.Encode(part, column));
      layout.ForRightRow(part, column, [&](size_t offset, size_t in_row, size_t size) {
        real ? std::memcpy(&staged[offset], encoder.bytes() + in_row, size)
             : std::memset(&staged[offset], 0, size);
      });
    }
  }
}

void Collect(const MatmulLayout& layout, const RowScales& left, const RowScales& right,
             const ReadView& sums, const RowTaker& take) {
  const size_t rows = left.size() / layout.parts(), columns = layout.shape.columns;
  std::vector<double> values(columns);
  Bytes raw(4 * columns);
  for (size_t row = 0; row < layout.shape.batch * rows; ++row) {
    std::ranges::fill(values, 0);
    for (int slice = 0; slice < layout.slices(); ++slice) {
      const size_t part = row / rows * layout.slices() + slice;
      layout.ForResultRow(part, row % rows, [&](size_t offset, size_t in_row, size_t size) {
        std::memcpy(&raw[in_row], sums.At(offset, size).data(), size);
      });
      const RowScale& x = left[part * rows + row % rows];
      const RowScale* const w = &right[part * columns];
      const double depth =
          std::min(layout.tile_depth, layout.shape.depth - slice * layout.tile_depth);
      const double centred_sum = x.sum - depth * x.zero_point;
      for (size_t n = 0; n < columns; ++n) {
        const double sum = layout.precision != Precision::kInt8
                               ? Load<float>(raw, 4 * n)
                               : Load<int32_t>(raw, 4 * n) - centred_sum * w[n].zero_point -
                                     double{x.zero_point} * w[n].sum;
        values[n] += sum * x.scale * w[n].scale;
      }
    }
    take(row, values);
  }
}

void CollectInto(const MatmulLayout& layout, const RowScales& left, const RowScales& right,
                 const std::optional<SplitOperands>& split, const ReadView& sums,
                 std::span<const float> biases, Activation activation, const Tensor& tensor,
                 ByteSpan output) {
  std::vector<double> results;
  std::optional<TermAdder> adder;
  if (split) adder.emplace(layout, left, right, *split);
  Collect(layout, left, right, sums, [&](size_t row, std::span<const double> values) {
    if (adder) {
      values = adder->Add(row, values);
      row /= split->left.terms;
    }
    results.assign(values.begin(), values.end());
    for (size_t n = 0; !biases.empty() && n < results.size(); ++n) results[n] += biases[n];
    StoreReals(results, activation, tensor, output, row * results.size());
  });
}

}  // namespace rocket::cpu
