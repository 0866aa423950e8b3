// SPDX-License-Identifier: MIT
// A short way to spell one of ONNX's operators out in simpler ones.
#pragma once

#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {

using OptionalValue = std::optional<Value>;

// Its functions take and return values as ONNX sees them. None of them changes the operator that
// wrote its operand, so each value may be read any number of times.
class Composer {
 public:
  using Attributes = decltype(Node::attributes);
  using Axes = std::vector<int64_t>;

  explicit Composer(Call& call) : call_(call) {}

  Call& call() const { return call_; }
  // Returns nothing for an input that is left out.
  OptionalValue Optional(size_t index) const;
  Shape ShapeOf(const Value& value) const { return call_.ShapeOf(value); }
  // Returns the shape, and fails unless it has `rank` sizes.
  Shape ShapeOf(const Value& value, int rank) const;
  int Size(const Value& value, int axis) const;

  // Imports a node of that type, as if the model had it, and returns its first output.
  Value Spelt(const char* type, std::vector<OptionalValue> inputs,
              Attributes attributes = {}) const;

  Value Add(const Value& a, const Value& b) const;
  Value Subtract(const Value& a, const Value& b) const;
  Value Multiply(const Value& a, const Value& b) const;
  Value Divide(const Value& a, const Value& b) const;
  Value Binary(Binary::Function function, const Value& a, const Value& b) const;
  // These two skip a step that is absent or that would change nothing.
  Value Plus(const Value& a, const OptionalValue& b) const { return b ? Add(a, *b) : a; }
  Value Times(const Value& a, double factor) const;
  Value Unary(Unary::Function function, const Value& value) const;
  Value Number(const Value& model, double number) const { return Scalar(call_, model, number); }
  // Makes a constant of the type that ONNX sees in `model`, whose element i is `element(i)`.
  Value Table(const Value& model, const Shape& shape, auto element) const {
    return ConstantValue(call_.builder().Filled({"table", call_.TypeOf(model), shape}, element));
  }
  Value Zeros(const Value& model, const Shape& shape) const;
  Value Integer(int64_t number) const {
    return ConstantValue(IntegerConstant("number", {}, {number}));
  }

  // These two keep the axes, with a size of 1.
  Value Mean(const Value& value, const Axes& axes) const;
  Value Sum(const Value& value, const Axes& axes) const;
  // Multiplies as NumPy's matmul does. A constant matrix makes it a fully connected layer.
  Value Product(const Value& left, const Value& right, bool right_transposed = false,
                const OptionalValue& bias = {}) const;

  Value Reshape(const Value& value, const Shape& shape) const;
  // Axis i of the result is the value's axis `axes[i]`.
  Value Permute(const Value& value, const Order& axes) const;
  Value MoveAxis(const Value& value, int from, int to) const;
  // These add and remove an axis of size 1.
  Value Unsqueeze(const Value& value, int axis) const;
  Value Squeeze(const Value& value, int axis) const;
  Value Part(const Value& value, int axis, int begin, int size, int step = 1) const;
  Value Reverse(const Value& value, int axis) const;
  Value Join(const std::vector<Value>& parts, int axis) const;
  // Joins the parts along a new axis.
  Value Stack(const std::vector<Value>& parts, int axis) const;
  Value Pick(const Value& value, const Value& indices, int axis = 0) const;

 private:
  Call& call_;
};

// Returns the value as one that several operators may read.
inline Value Shared(Value value) {
  value.exclusive = false;
  return value;
}

}  // namespace rocket::onnx
