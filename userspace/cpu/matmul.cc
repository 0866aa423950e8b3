// SPDX-License-Identifier: MIT
// Matrix products and attention.
#include "userspace/cpu/compute.h"
#include "userspace/cpu/operators.h"
#include "userspace/cpu/products.h"
#include "userspace/cpu/rows.h"

namespace rocket::cpu {
namespace {

// Calls `multiply` with the product of `left` and the second input.
template <typename Value>
void MultiplyMatrices(const MatMul& product, const Operands& operands, const Value* left,
                      auto multiply) {
  const MatmulShape shape = MatmulShapeOf(operands.in(), operands.in(1), product.transposed);
  const size_t matrices = shape.batch, rows = shape.rows, depth = shape.depth,
               columns = shape.columns;
  const auto right =
      PackOperand(operands.in(1), operands.data[1],
                  {matrices, columns, 1, depth, product.transposed}, operands.packed);
  const auto find_rows = [&](const typename BlockProduct<Value>::Request& request) {
    for (size_t i = 0; i < request.rows; ++i)
      request.starts[i] = left + (request.first_row + i) * depth;
  };
  multiply(BlockProduct<Value>{*right, rows, false, false, find_rows});
}

void MultiplyFloatMatrices(const MatMul& product, const Operands& operands) {
  const MatmulShape shape = MatmulShapeOf(operands.in(), operands.in(1), product.transposed);
  const size_t rows = shape.rows, depth = shape.depth, columns = shape.columns;
  if (!product.transposed || !MultipliesUnpacked(rows, depth)) {
    return MultiplyMatrices(product, operands, operands.Input(), [&](const auto& blocks) {
      Multiply(blocks, nullptr, {}, operands.Output());
    });
  }
  for (int i = 0; i < shape.batch; ++i) {
    MultiplyUnpacked(operands.Input() + i * rows * depth, rows,
                     operands.Input<uint8_t>(1) + 4 * columns * depth * i, columns, depth,
                     operands.Output() + i * rows * columns);
  }
}

// The scores of a few queries at a time stay in the cache, however many tokens there are.
void Attend(const Attention& attention, const MatmulShape& scoring, const Operands& operands) {
  constexpr size_t kQueries = 30;
  const size_t rows = scoring.rows, depth = scoring.depth, tokens = scoring.columns;
  const size_t size = operands.in(2).channels(), blocks = DivideUp(rows, kQueries);
  Shape shape = operands.in().shape;
  shape.back() = tokens;
  const double cycles = std::min(rows, kQueries) * tokens * ((depth + size) / 12.0 + 2);
  ParallelFor(scoring.batch * blocks, cycles, [&](Share share) {
    const Scratch<float> scores(std::min(rows, kQueries) * tokens);
    RowMask mask(operands, 3, shape);
    std::optional<Panels> keys, values;
    for (size_t index = share.first; index < share.end; ++index) {
      const size_t head = index / blocks, top = index % blocks * kQueries;
      if (!keys || top == 0) {
        keys = PackFloats(operands.Input<uint8_t>(1) + 4 * head * tokens * depth,
                          {1, tokens, 1, depth, attention.keys_transposed});
        values = PackFloats(operands.Input<uint8_t>(2) + 4 * head * tokens * size,
                            {1, size, 1, tokens, false});
      }
      const size_t first = head * rows + top, count = std::min(kQueries, rows - top);
      const auto multiply = [&](const float* left, const Panels& right, float* out) {
        const float* starts[kQueries];
        for (size_t i = 0; i < count; ++i) starts[i] = left + i * right.run_length;
        Simd().multiply({starts, 0, count, 1, right.run_length, right.At<float>(0, 0),
                         right.shape.columns, out, right.shape.columns});
      };
      multiply(operands.Input() + first * depth, *keys, scores.get());
      for (size_t i = 0; i < count; ++i) {
        float* const row = scores.get() + i * tokens;
        Simd().softmax(row, attention.scale, mask.Row(first + i), tokens, row);
      }
      multiply(scores.get(), *values, operands.Output() + first * size);
    }
  });
}

}  // namespace

bool Compute(const MatMul& product, const Operands& operands) {
  const Tensor &left = operands.in(), &right = operands.in(1);
  if (!left.quantised() || !right.quantised() || left.channels() > int{kMaxIntegerDepth} ||
      !SumScaler::Takes(operands.out())) {
    return InFloats(operands, Scaling::kOther,
                    [&](const Operands& floats) { MultiplyFloatMatrices(product, floats); });
  }
  const size_t columns = MatmulShapeOf(left, right, product.transposed).columns;
  const double unit = double{left.quantization.scale()} * right.quantization.scale();
  const SumScaler scaler{std::vector(columns, unit), std::vector(columns, 0.0), {}, operands};
  MultiplyMatrices(product, operands, Centred(left, operands.data[0]).get(),
                   [&](const auto& blocks) { Multiply(blocks, scaler); });
  return true;
}

bool Compute(const Attention& attention, const Operands& operands) {
  const MatmulShape scoring =
      MatmulShapeOf(operands.in(), operands.in(1), attention.keys_transposed);
  const Tensor& values = operands.in(2);
  const bool paired =
      values.elements() == size_t{1} * scoring.batch * scoring.columns * values.channels();
  const auto attend = [&](const Operands& floats) { Attend(attention, scoring, floats); };
  if (paired && InFloats(operands, Scaling::kOther, attend)) return true;
  std::ranges::copy(RunGraph(attention.Steps(operands), operands.data, Evaluate)[0],
                    operands.results[0].begin());
  return true;
}

}  // namespace rocket::cpu
