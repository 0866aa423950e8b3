// SPDX-License-Identifier: MIT
#include "userspace/cpu/products.h"

namespace rocket::cpu {
namespace {

// A block is the work of one call of the inner loop. Its rows fill that loop's tiles of five or
// six.
constexpr size_t kBlockColumns = 4 * simd::kPanelColumns;
constexpr size_t kBlockRows = 60, kMaxBlockRows = 2 * kBlockRows;

// Calls `finish(block, row, column)` for each block, with the place of its first result. That fills
// in the block's output, and multiplies.
template <typename Value, typename Sum>
void ForEachBlock(const BlockProduct<Value>& product, auto finish) {
  const Panels& right = product.right;
  const PanelShape& shape = right.shape;
  // Weights that do not stay in the cache are read again for each block of rows.
  const bool large = right.matrix_size() * sizeof(Value) > 256 << 10;
  const size_t down = DivideUp(product.rows, large ? kMaxBlockRows : kBlockRows);
  const size_t height = std::min<size_t>(RoundUp(DivideUp(product.rows, down), 30), product.rows);
  const size_t across = DivideUp(shape.columns, kBlockColumns);
  const double cycles =
      height * std::min(shape.columns, kBlockColumns) * (shape.depth() / 12.0 + 1);
  ParallelFor(shape.matrices * down * across, cycles, [&](Share share) {
    const Scratch<const Value*> starts(height * shape.runs);
    const Scratch<Value> spare(product.needs_spare ? height * shape.depth() + 1 : 0);
    size_t found = SIZE_MAX;
    for (size_t index = share.first; index < share.end; ++index) {
      const size_t column = index % across * kBlockColumns, rest = index / across;
      const size_t matrix = product.grouped ? rest % shape.matrices : rest / down;
      const size_t top = (product.grouped ? rest / shape.matrices : rest % down) * height;
      if (top >= product.rows) continue;
      const size_t row = product.grouped ? top : matrix * product.rows + top;
      const size_t rows = std::min(height, product.rows - top);
      if (std::exchange(found, row) != row)
        product.find_rows({row, rows, starts.get(), spare.get()});
      simd::Product<Value, Sum> block{.starts = starts.get(),
                                      .offset = product.grouped ? matrix * shape.run_length : 0,
                                      .rows = rows,
                                      .runs = shape.runs,
                                      .run_length = right.run_length,
                                      .panels = right.At<Value>(matrix, column),
                                      .columns = std::min(kBlockColumns, shape.columns - column)};
      finish(block, row, (product.grouped ? matrix * shape.columns : 0) + column);
    }
  });
}

size_t PitchOf(const auto& product) {
  return product.right.shape.columns * (product.grouped ? product.right.shape.matrices : 1);
}

}  // namespace

void MultiplyUnpacked(const float* left, size_t rows, const uint8_t* right, size_t columns,
                      size_t depth, float* out) {
  ParallelFor(columns, rows * depth / 4.0, [&](Share share) {
    // The second row finds these weights in the cache.
    constexpr size_t kTogether = 8;
    for (size_t first = share.first; first < share.end; first += kTogether) {
      for (size_t row = 0; row < rows; ++row) {
        Simd().dots(left + row * depth, right + 4 * first * depth, depth,
                    std::min(kTogether, share.end - first), out + row * columns + first);
      }
    }
  });
}

Scratch<int16_t> Centred(const Tensor& tensor, ByteView data) {
  Scratch<int16_t> values(data.size() + 1);
  const int flip = -RangeOf(tensor.type).min, zero = tensor.quantization.zero_point() + flip;
  int16_t* const to = values.get();
  for (size_t i = 0; i < data.size(); ++i) to[i] = (data[i] ^ flip) - zero;
  to[data.size()] = 0;
  return values;
}

void SumScaler::Store(const int32_t* sums, size_t count, size_t channel, size_t first) const {
  const Tensor& out = operands.out();
  const simd::ScaledSums scaled{sums, &units[channel], &biases[channel], count, clamp};
  if (out.type == DataType::kFloat32)
    return Simd().sums_to_floats(scaled, operands.Output() + first);
  Simd().sums_to_steps(scaled, StepsOf(out.type, out.quantization),
                       operands.Output<uint8_t>() + first);
}

void Multiply(const BlockProduct<float>& product, const float* biases, simd::Clamp clamp,
              float* out) {
  const size_t pitch = PitchOf(product);
  ForEachBlock<float, float>(product, [&](auto& block, size_t row, size_t column) {
    block.out = out + row * pitch + column;
    block.out_pitch = pitch;
    block.biases = biases == nullptr ? nullptr : biases + column;
    block.clamp = clamp;
    Simd().multiply(block);
  });
}

void Multiply(const BlockProduct<int16_t>& product, const SumScaler& scaler) {
  const size_t pitch = PitchOf(product);
  ForEachBlock<int16_t, int32_t>(product, [&](auto& block, size_t row, size_t column) {
    int32_t sums[kMaxBlockRows * kBlockColumns];
    block.out = sums;
    block.out_pitch = kBlockColumns;
    Simd().multiply_integers(block);
    for (size_t i = 0; i < block.rows; ++i)
      scaler.Store(sums + i * kBlockColumns, block.columns, column, (row + i) * pitch + column);
  });
}

}  // namespace rocket::cpu
