// SPDX-License-Identifier: MIT
// Matrix products of two variables.
#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

Shape Joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace

Value MatrixTransposed(Call& call, const Value& value) {
  Require(value.rank() >= 2 && value.real, "'{}' is no matrix of floats", call.Held(value).name);
  Value flipped = value;
  std::swap(flipped.order.back(), flipped.order[value.rank() - 2]);
  if (!value.constant) return flipped;
  call.builder().Spend(4 * value.constant->bytes());
  return ConstantValue(Transposed(Dequantised(*value.constant, value.scale_axis), flipped.order));
}

Value MatrixProduct(Call& call, Value left, Value right) {
  Require(left.real && right.real, "its inputs must be floats");
  Require(left.rank() > 0 && right.rank() > 0, "an input is a scalar");
  const bool has_rows = left.rank() > 1, has_columns = right.rank() > 1;
  if (!has_rows) left = call.Reshaped(left, Joined({1}, call.ShapeOf(left)));
  if (!has_columns) right = call.Reshaped(right, Joined(call.ShapeOf(right), {1}));
  const Shape a = call.ShapeOf(left), b = call.ShapeOf(right), b_batch(b.begin(), b.end() - 2);
  Shape shape = BroadcastShape({a.begin(), a.end() - 2}, b_batch);
  if (ElementCount(b_batch) != 1) {
    left = Expanded(call, left, Joined(shape, {a.end() - 2, a.end()}));
    right = Expanded(call, right, Joined(shape, {b.end() - 2, b.end()}));
  }
  if (has_rows) shape.push_back(a[a.size() - 2]);
  if (has_columns) shape.push_back(b.back());
  // The second input is taken as transposed if that saves moving its last axis.
  Order order = PlainOrder(right.rank());
  const bool transposed = right.order[right.rank() - 2] == right.rank() - 1;
  if (transposed) std::swap(order.back(), order[right.rank() - 2]);
  const std::vector<TensorId> operands = {call.InOrder(left, PlainOrder(left.rank())),
                                          call.InOrder(right, order)};
  order = PlainOrder(shape.size());
  return call.Apply(MatMul{transposed}, operands, call.Floats(shape, order), order, true);
}

}  // namespace rocket::onnx
