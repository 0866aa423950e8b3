// SPDX-License-Identifier: MIT
// The right operand of a matrix product, packed as simd::Product wants it.
#pragma once

#include "userspace/cpu/packed_weights.h"
#include "userspace/cpu/scratch.h"
#include "userspace/cpu/simd/simd.h"
#include "userspace/ir/tensor.h"

namespace rocket::cpu {

// The sizes of some matrices that follow one another. Their depth is made of equal runs.
struct PanelShape {
  size_t matrices;
  size_t columns;
  size_t runs;
  size_t run_length;
  bool transposed;  // The source is [columns, depth], and not [depth, columns].

  size_t depth() const { return runs * run_length; }
};

// Holds floats, or int16 values from which the zero points have been taken.
struct Panels {
  PanelShape shape;
  size_t run_length;  // For integers, the shape's is rounded up to even.
  Scratch<uint8_t> values;
  // This keeps the address of remembered weights their own.
  SharedBytes source;

  size_t matrix_size() const {
    return RoundUp(shape.columns, simd::kPanelColumns) * shape.runs * run_length;
  }
  // `column` must be the first of a panel.
  template <typename Value>
  const Value* At(size_t matrix, size_t column) const {
    return reinterpret_cast<const Value*>(values.get()) + matrix * matrix_size() +
           column * shape.runs * run_length;
  }
};

// Packs floats, which may lie at any alignment.
Panels PackFloats(const uint8_t* data, const PanelShape& shape);

// Packs the `data` of a tensor of floats or of eight-bit values. A constant is packed only once if
// `kept` is given.
std::shared_ptr<const Panels> PackOperand(const Tensor& tensor, ByteView data,
                                          const PanelShape& shape, PackedWeights* kept);

}  // namespace rocket::cpu
