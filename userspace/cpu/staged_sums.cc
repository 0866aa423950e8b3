// SPDX-License-Identifier: MIT
// Collects the sums of a staged matrix product. They are scaled in doubles, whose range holds the
// product of any two scales.
#include "userspace/cpu/operands.h"
#include "userspace/cpu/staged_matmul.h"

namespace rocket::cpu {
namespace {

// Scales the raw sums of one staged row at a time, and adds up their slices.
class SumReader {
 public:
  // `scales` repeats those of `right`, where a vector can load them.
  SumReader(const MatmulLayout& layout, const RowScales& left, const RowScales& right,
            std::span<const double> scales, const ReadView& sums)
      : layout_(layout), left_(left), right_(right), scales_(scales), sums_(sums) {}

  // Adds a row to `values`. Rows are counted through the whole batch.
  void Add(size_t row, std::span<double> values) {
    const size_t rows = left_.size() / layout_.parts(), columns = values.size();
    for (int slice = 0; slice < layout_.slices(); ++slice) {
      const size_t part = row / rows * layout_.slices() + slice;
      layout_.ForResultRow(part, row % rows, [&](size_t offset, size_t in_row, size_t size) {
        std::memcpy(&raw_[in_row], sums_.At(offset, size).data(), size);
      });
      const RowScale x = left_[part * rows + row % rows];
      const ByteView raw = raw_;
      const double* const scales = &scales_[part * columns];
      if (layout_.precision != Precision::kInt8) {
        for (size_t n = 0; n < columns; ++n)
          values[n] += double{Load<float>(raw, 4 * n)} * x.scale * scales[n];
        continue;
      }
      const RowScale* const w = &right_[part * columns];
      const double depth =
          std::min(layout_.tile_depth, layout_.shape.depth - slice * layout_.tile_depth);
      const double centred_sum = x.sum - depth * x.zero_point;
      for (size_t n = 0; n < columns; ++n) {
        const double sum = Load<int32_t>(raw, 4 * n) - centred_sum * w[n].zero_point -
                           double{x.zero_point} * w[n].sum;
        values[n] += sum * x.scale * scales[n];
      }
    }
  }

 private:
  const MatmulLayout& layout_;
  const RowScales& left_;
  const RowScales& right_;
  std::span<const double> scales_;
  ReadView sums_;  // A view is for one thread, so this is a copy.
  Bytes raw_ = Bytes(size_t{4} * layout_.shape.columns);
};

std::vector<double> ScalesOf(const RowScales& rows) {
  std::vector<double> scales(rows.size());
  std::ranges::transform(rows, scales.begin(), &RowScale::scale);
  return scales;
}

// Adds up the terms of a split product, a row at a time.
class TermAdder {
 public:
  TermAdder(const MatmulLayout& layout, const RowScales& left, std::span<const double> scales,
            const SplitOperands& operands)
      : layout_(layout),
        left_(left),
        scales_(scales),
        x_(operands.left),
        w_(operands.right),
        lost_(w_.rows) {}

  // `values` has the sums of a row for each term of each column. Returns the row's results, which
  // take their place.
  std::span<double> Finish(size_t row, std::span<double> values) {
    const std::span<double> results = values.first(w_.rows);
    for (size_t n = 0; w_.terms > 1 && n < results.size(); ++n)
      results[n] = values[2 * n] + values[2 * n + 1];
    const size_t matrix = row / x_.rows, m = row % x_.rows;
    BoundUnderflow(matrix, m);
    // Each product loses at most 2^-14 of one scale, times 2^15 of the other.
    const double factor = 2 * layout_.tile_depth / kMaxUnderflow;
    for (size_t n = 0; n < results.size(); ++n) {
      if (!(lost_[n] * factor <= std::abs(results[n]))) results[n] = Exact(matrix, m, n);
    }
    return results;
  }

 private:
  // A result that may have lost more than this share of itself is recomputed.
  static constexpr double kMaxUnderflow = 0x1p-16;

  // Finds the scales of what each result lost through values too small for fp16, which are staged
  // as 0. They are NaN if an operand is not finite.
  void BoundUnderflow(size_t matrix, size_t m) {
    const std::span<double> lost = lost_;
    std::ranges::fill(lost, 0);
    for (size_t slice = 0, slices = layout_.slices(); slice < slices; ++slice) {
      const size_t part = matrix * slices + slice;
      const RowScale* const x = &left_[(part * x_.rows + m) * x_.terms];
      const double first = x[0].scale, second = x_.terms > 1 ? x[1].scale : 0;
      const double* const w = &scales_[part * w_.rows * w_.terms];
      if (w_.terms == 1) {
        for (size_t n = 0; n < lost.size(); ++n) lost[n] += second * w[n];
      } else {
        for (size_t n = 0; n < lost.size(); ++n)
          lost[n] += second * w[2 * n] + first * w[2 * n + 1];
      }
    }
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
  std::span<const double> scales_;
  const Matrices& x_;
  const Matrices& w_;
  std::vector<double> lost_;
};

}  // namespace

void CollectFloats(const MatmulLayout& layout, const RowScales& left, std::span<const float> scales,
                   ByteView sums, float* output, size_t pitch) {
  const size_t rows = left.size() / layout.slices(), columns = layout.shape.columns;
  const size_t tiles = layout.column_tiles();
  ParallelFor(tiles * rows / 2, layout.slices() * layout.tile_columns, [&](Share share) {
    for (size_t i = share.first; i < share.end; ++i) {
      // The rows of a tile share cache lines, so they are taken one after another.
      const size_t tile = i / (rows / 2), row = i % (rows / 2), first = tile * layout.tile_columns;
      for (int slice = 0; slice < layout.slices(); ++slice) {
        const MatmulLayout::SumsOfRow high = layout.Int32Row(slice, tile, 2 * row),
                                      low = layout.Int32Row(slice, tile, 2 * row + 1);
        Simd().join_sums({{&sums[high.halves[0]], &sums[high.halves[1]]},
                          {&sums[low.halves[0]], &sums[low.halves[1]]},
                          high.atom_step,
                          high.block_step,
                          std::min<size_t>(layout.tile_columns, columns - first),
                          &scales[slice * columns + first],
                          left[slice * rows + 2 * row + 1].scale},
                         slice > 0, output + row * pitch + first);
      }
    }
  });
}

void Collect(const MatmulLayout& layout, const RowScales& left, int terms, const RowScales& right,
             const ReadView& sums, const RowTaker& take) {
  const std::vector<double> scales = ScalesOf(right);
  SumReader reader(layout, left, right, scales, sums);
  std::vector<double> values(layout.shape.columns);
  for (size_t row = 0; row < left.size() / layout.slices() / terms; ++row) {
    std::ranges::fill(values, 0);
    for (int term = 0; term < terms; ++term) reader.Add(row * terms + term, values);
    take(row, values);
  }
}

void CollectInto(const MatmulLayout& layout, const RowScales& left, int terms,
                 const RowScales& right, const std::optional<SplitOperands>& split,
                 const ReadView& sums, std::span<const float> biases, Activation activation,
                 const Tensor& tensor, ByteSpan output) {
  const std::vector<double> scales = ScalesOf(right);
  const double cycles = 2.0 * terms * layout.slices() * layout.shape.columns;
  ParallelFor(left.size() / layout.slices() / terms, cycles, [&](Share share) {
    SumReader reader(layout, left, right, scales, sums);
    std::optional<TermAdder> adder;
    if (split) adder.emplace(layout, left, scales, *split);
    std::vector<double> values(layout.shape.columns);
    for (size_t row = share.first; row < share.end; ++row) {
      std::ranges::fill(values, 0);
      for (int term = 0; term < terms; ++term) reader.Add(row * terms + term, values);
      const std::span<double> results = adder ? adder->Finish(row, values) : std::span(values);
      for (size_t n = 0; !biases.empty() && n < results.size(); ++n) results[n] += biases[n];
      StoreReals(results, activation, tensor, output, row * results.size());
    }
  });
}

}  // namespace rocket::cpu
