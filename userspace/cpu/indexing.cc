// SPDX-License-Identifier: MIT
// Operators that follow indices, or accumulate along an axis.
#include <utility>

#include "userspace/cpu/compute.h"
#include "userspace/cpu/walk.h"

namespace rocket::cpu {
namespace {

// The inputs may have any alignment.
template <typename Element, typename Index>
bool GatherElementsAs(int axis, const Operands& operands) {
  const Shape& shape = operands.out().shape;
  AxisSteps steps = Strides(operands.in().shape);
  const int64_t size = operands.in().shape[axis], step = std::exchange(steps[axis], 0);
  Walk(shape, {Strides(shape), steps}).ForEachPiece(2, [&](const Walk::Piece& piece) {
    const ByteView in = operands.data[0], indices = operands.data[1];
    Element* const out = operands.Output<Element>();
    for (size_t row = 0; row < piece.rows; ++row) {
      size_t to = piece.start[0] + row * piece.row_step[0];
      size_t from = piece.start[1] + row * piece.row_step[1];
      for (size_t i = 0; i < piece.columns; ++i) {
        int64_t index = Load<Index>(indices, to * sizeof(Index));
        if (index < 0 || index >= size) index = operands.Index(to, 1, size);
        out[to] = Load<Element>(in, (from + index * step) * sizeof(Element));
        to += piece.column_step[0];
        from += piece.column_step[1];
      }
    }
  });
  return true;
}

template <typename Element>
bool GatherElementsOf(int axis, const Operands& operands) {
  return operands.in(1).type == DataType::kInt64
             ? GatherElementsAs<Element, int64_t>(axis, operands)
             : GatherElementsAs<Element, int32_t>(axis, operands);
}

// The totals of floats are doubles, as in the reference, so the results are the same.
template <typename Element, typename Total>
bool AddUp(const Cumulative& kind, const Operands& operands) {
  const size_t length = operands.in().shape[kind.axis];
  const size_t inner = Strides(operands.in().shape)[kind.axis];
  ParallelFor(operands.in().elements() / length / inner, 2.0 * length * inner, [&](Share share) {
    std::vector<Total> totals;
    for (size_t outer = share.first; outer < share.end; ++outer) {
      totals.assign(inner, 0);
      for (size_t i = 0; i < length; ++i) {
        const size_t first = (outer * length + (kind.reverse ? length - 1 - i : i)) * inner;
        const Element* const in = operands.Input<Element>() + first;
        Element* const out = operands.Output<Element>() + first;
        for (size_t j = 0; j < inner; ++j) {
          const Total before = totals[j];
          totals[j] += in[j];
          out[j] = kind.exclusive ? before : totals[j];
        }
      }
    }
  });
  return true;
}

}  // namespace

bool Compute(const GatherElements& gather, const Operands& operands) {
  if (!SameEncoding(operands.in(), operands.out())) return false;
  const size_t size = SizeOf(operands.out().type);
  if (size == 4) return GatherElementsOf<uint32_t>(gather.axis, operands);
  return size == 8 && GatherElementsOf<uint64_t>(gather.axis, operands);
}

bool Compute(const Cumulative& cumulative, const Operands& operands) {
  const DataType type = operands.in().type;
  if (cumulative.function != Reduce::Function::kSum || operands.out().type != type) return false;
  if (type == DataType::kFloat32) return AddUp<float, double>(cumulative, operands);
  // Unsigned integers wrap around as the definition asks.
  return type == DataType::kInt64 && AddUp<uint64_t, uint64_t>(cumulative, operands);
}

}  // namespace rocket::cpu
