// SPDX-License-Identifier: MIT
#include "userspace/cpu/panels.h"

#include "userspace/cpu/operands.h"

namespace rocket::cpu {
namespace {

using simd::kPanelColumns;

// Calls `pack(matrix, first column, columns, panel)` for each panel. One that is not full, or has
// padded runs, is cleared first.
template <typename Value>
Panels PackEach(const PanelShape& shape, size_t run_length, auto pack) {
  Panels panels{shape, run_length, Scratch<uint8_t>()};
  panels.values = Scratch<uint8_t>(shape.matrices * panels.matrix_size() * sizeof(Value));
  const size_t across = DivideUp(shape.columns, kPanelColumns);
  const size_t size = shape.runs * run_length * kPanelColumns;
  ParallelFor(shape.matrices * across, size, [&](Share share) {
    for (size_t i = share.first; i < share.end; ++i) {
      const size_t first = i % across * kPanelColumns;
      const size_t columns = std::min(kPanelColumns, shape.columns - first);
      Value* const panel = reinterpret_cast<Value*>(panels.values.get()) + i * size;
      if (columns < kPanelColumns || run_length != shape.run_length) std::fill_n(panel, size, 0);
      pack(i / across, first, columns, panel);
    }
  });
  return panels;
}

Panels PackIntegers(const Tensor& tensor, ByteView data, const PanelShape& shape) {
  const size_t run_length = RoundUp(shape.run_length, 2);
  const size_t step = shape.transposed ? 1 : shape.columns;
  const int flip = -RangeOf(tensor.type).min;
  const auto pack = [&](size_t matrix, size_t first, size_t columns, int16_t* panel) {
    for (size_t n = 0; n < columns; ++n) {
      const int zero = tensor.quantization.zero_point(matrix * shape.columns + first + n) + flip;
      size_t from = matrix * shape.columns * shape.depth() +
                    (first + n) * (shape.transposed ? shape.depth() : 1);
      for (size_t run = 0; run < shape.runs; ++run) {
        int16_t* const to = panel + run * run_length * kPanelColumns + 2 * n;
        for (size_t k = 0; k < shape.run_length; ++k, from += step)
          to[k / 2 * 2 * kPanelColumns + k % 2] = (data[from] ^ flip) - zero;
      }
    }
  };
  return PackEach<int16_t>(shape, run_length, pack);
}

}  // namespace

Panels PackFloats(const uint8_t* data, const PanelShape& shape) {
  const size_t depth = shape.depth();
  const auto pack = [&](size_t matrix, size_t first, size_t columns, float* panel) {
    const uint8_t* const from = data + 4 * matrix * shape.columns * depth;
    if (shape.transposed) {
      return Simd().transpose(from + 4 * first * depth, depth, columns, depth,
                              reinterpret_cast<uint8_t*>(panel), kPanelColumns);
    }
    for (size_t k = 0; k < depth; ++k) {
      const uint8_t* const row = from + 4 * (k * shape.columns + first);
      // A copy of a known size needs no call.
      columns == kPanelColumns ? std::memcpy(panel + k * kPanelColumns, row, 4 * kPanelColumns)
                               : std::memcpy(panel + k * kPanelColumns, row, 4 * columns);
    }
  };
  return PackEach<float>(shape, shape.run_length, pack);
}

std::shared_ptr<const Panels> PackOperand(const Tensor& tensor, ByteView data,
                                          const PanelShape& shape, PackedWeights* kept) {
  const auto pack = [&] {
    return IsEightBit(tensor.type) ? PackIntegers(tensor, data, shape)
                                   : PackFloats(data.data(), shape);
  };
  if (kept == nullptr || tensor.data.empty()) return std::make_shared<Panels>(pack());
  std::vector<int64_t> recipe{static_cast<int64_t>(tensor.type), shape.transposed};
  for (const size_t size : {shape.matrices, shape.columns, shape.runs, shape.run_length})
    recipe.push_back(size);
  const std::vector<int32_t>& zero_points = tensor.quantization.zero_points;
  recipe.insert(recipe.end(), zero_points.begin(), zero_points.end());
  return kept->Get(tensor.data, std::move(recipe), pack);
}

}  // namespace rocket::cpu
