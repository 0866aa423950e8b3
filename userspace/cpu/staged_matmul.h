// SPDX-License-Identifier: MIT
// The host's part in a matrix product on the NPU: it stages the operands and collects the sums.
#pragma once

#include <functional>
#include <optional>

#include "userspace/base/function_ref.h"
#include "userspace/ir/matmul_layout.h"

namespace rocket::cpu {

// A batch of matrices of floats or eight-bit values. Their rows run along the product's depth.
struct Matrices {
  DataType type;
  ByteView data;
  const Quantization& quantization;  // It may have a pair for each row.
  int rows;
  bool transposed = false;  // They are stored as [depth, rows].
  // With 2, each row of floats is staged as two: the nearest values, and then what those leave
  // over. Together they hold 23 bits in fp16, and 16 in int8.
  int terms = 1;
  bool rotated = false;  // Each slice of floats is rotated. Both operands must agree in this.
};

// These are the operands that a matmul was staged from. They are needed if one has two fp16 terms.
struct SplitOperands {
  Matrices left;
  Matrices right;
};

// Writes the rows where the NPU reads them. Each row of floats gets a scale that makes it fit, so
// fp16 never overflows, and the NPU never sees a NaN, an infinity or a subnormal, whose effects are
// unknown. A row that is not finite has the scale NaN. `left` may have fewer rows than the layout.
void StageLeft(const MatmulLayout& layout, const Matrices& left, const WriteView& staged,
               RowScales& scales);
// Does the same for the second operand. With int4, eight-bit values must lie from -8 to 7.
void StageRight(const MatmulLayout& layout, const Matrices& right, ByteSpan staged,
                RowScales& scales);

// Writes one column's weights, as floats. Several threads may call it at once.
struct ColumnRequest {
  int column;
  std::span<float> weights;
};
using ColumnSource = FunctionRef<ColumnRequest>;

// Stages one rotated matrix in int8, with no copy of all its floats. Returns the scale of each
// column of each slice.
std::vector<float> StageColumns(const MatmulLayout& layout, ColumnSource source, ByteSpan staged);

// Collects the product of such a matrix and of rows that were staged in two terms. `output` gets a
// row every `pitch` floats. It allocates nothing.
void CollectFloats(const MatmulLayout& layout, const RowScales& left, std::span<const float> scales,
                   ByteView sums, float* output, size_t pitch);

// The raw sums of a product in fp16 whose operands had one term each.
struct Scores {
  const MatmulLayout& layout;
  const RowScales& left;
  const RowScales& right;
  const ReadView& sums;
  float beta;
};

// Stages the softmax of each row of `beta` times the scores, as the left operand of `layout`.
void StageSoftmax(const Scores& scores, const MatmulLayout& layout, const WriteView& staged,
                  RowScales& scales);

// Receives the results of one row. Rows are counted through the whole batch.
using RowTaker = std::function<void(size_t row, std::span<const double> values)>;

// Scales the raw sums, adds up the slices and the `terms` of each row, and calls `take`.
void Collect(const MatmulLayout& layout, const RowScales& left, int terms, const RowScales& right,
             const ReadView& sums, const RowTaker& take);

// Collects into a tensor, with a bias for each column if there are any. For a `split` matmul, it
// recomputes each result that the range of fp16 may have spoilt.
void CollectInto(const MatmulLayout& layout, const RowScales& left, int terms,
                 const RowScales& right, const std::optional<SplitOperands>& split,
                 const ReadView& sums, std::span<const float> biases, Activation activation,
                 const Tensor& tensor, ByteSpan output);

}  // namespace rocket::cpu
