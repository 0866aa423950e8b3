// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/composer.h"

#include <utility>

namespace rocket::onnx {

OptionalValue Composer::Optional(size_t index) const {
  return call_.Has(index) ? OptionalValue(Shared(call_.In(index))) : std::nullopt;
}

Shape Composer::ShapeOf(const Value& value, int rank) const {
  Require(value.rank() == rank, "'{}' has shape {}, not {} dimensions", call_.Held(value).name,
          Describe(ShapeOf(value)), rank);
  return ShapeOf(value);
}

int Composer::Size(const Value& value, int axis) const {
  return ShapeOf(value)[ResolveAxis(axis, value.rank())];
}

Value Composer::Spelt(const char* type, std::vector<OptionalValue> inputs,
                      Attributes attributes) const {
  Node node{.type = type, .attributes = std::move(attributes)};
  if (!call_.node().outputs.empty()) node.outputs = {call_.node().outputs[0]};
  for (OptionalValue& input : inputs) {
    if (input) input->exclusive = false;
  }
  Call inner(call_.context(), node, std::move(inputs));
  AllHandlers().at(type).run(inner);
  return inner.results().at(0);
}

Value Composer::Binary(Binary::Function function, const Value& a, const Value& b) const {
  return Combine(call_, function, Shared(a), Shared(b));
}

Value Composer::Add(const Value& a, const Value& b) const {
  return Binary(Binary::Function::kAdd, a, b);
}

Value Composer::Subtract(const Value& a, const Value& b) const {
  return Binary(Binary::Function::kSubtract, a, b);
}

Value Composer::Multiply(const Value& a, const Value& b) const {
  return Binary(Binary::Function::kMultiply, a, b);
}

Value Composer::Divide(const Value& a, const Value& b) const {
  return Binary(Binary::Function::kDivide, a, b);
}

Value Composer::Times(const Value& a, double factor) const {
  return factor == 1 ? a : Multiply(a, Number(a, factor));
}

Value Composer::Unary(Unary::Function function, const Value& value) const {
  return Map(call_, rocket::Unary{function}, value);
}

Value Composer::Zeros(const Value& model, const Shape& shape) const {
  return Table(model, shape, [](size_t) { return 0.0; });
}

Value Composer::Mean(const Value& value, const Axes& axes) const {
  return axes.empty() ? Shared(value) : Reduced(call_, Reduce::Function::kMean, value, axes, true);
}

Value Composer::Sum(const Value& value, const Axes& axes) const {
  return axes.empty() ? Shared(value) : Reduced(call_, Reduce::Function::kSum, value, axes, true);
}

Value Composer::Product(const Value& left, const Value& right, bool right_transposed,
                        const OptionalValue& bias) const {
  return Spelt("Gemm", {left, right, bias}, {{"transB", {{right_transposed}}}});
}

Value Composer::Reshape(const Value& value, const Shape& shape) const {
  return call_.Reshaped(Shared(value), shape);
}

Value Composer::Permute(const Value& value, const Order& axes) const {
  return Permuted(call_, Shared(value), axes);
}

Value Composer::MoveAxis(const Value& value, int from, int to) const {
  Order axes = PlainOrder(value.rank());
  from = ResolveAxis(from, value.rank());
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + ResolveAxis(to, value.rank()), from);
  return std::ranges::is_sorted(axes) ? Shared(value) : Permute(value, axes);
}

Value Composer::Unsqueeze(const Value& value, int axis) const {
  Shape shape = ShapeOf(value);
  shape.insert(shape.begin() + ResolveAxis(axis, value.rank() + 1), 1);
  return Reshape(value, shape);
}

Value Composer::Squeeze(const Value& value, int axis) const {
  return Reshape(value, Squeezed(ShapeOf(value), {axis}));
}

Value Composer::Part(const Value& value, int axis, int begin, int size, int step) const {
  if (begin == 0 && step == 1 && size == Size(value, axis)) return Shared(value);
  axis = ResolveAxis(axis, value.rank());
  Slice slice = WholeOf(ShapeOf(value));
  slice.begin[axis] = begin, slice.size[axis] = size, slice.step[axis] = step;
  return Sliced(call_, value, slice);
}

Value Composer::Reverse(const Value& value, int axis) const {
  return Part(value, axis, Size(value, axis) - 1, Size(value, axis), -1);
}

Value Composer::Join(const std::vector<Value>& parts, int axis) const {
  if (parts.size() == 1) return Shared(parts[0]);
  return Spelt("Concat", {parts.begin(), parts.end()}, {{"axis", {{axis}}}});
}

Value Composer::Stack(const std::vector<Value>& parts, int axis) const {
  return Join(Transformed(parts, [&](const Value& part) { return Unsqueeze(part, axis); }), axis);
}

Value Composer::Pick(const Value& value, const Value& indices, int axis) const {
  return Gathered(call_, value, indices, ResolveAxis(axis, value.rank()));
}

}  // namespace rocket::onnx
