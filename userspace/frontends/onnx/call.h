// SPDX-License-Identifier: MIT
// What importing one ONNX node works with.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "userspace/frontends/onnx/file.h"

namespace rocket::onnx {

// ONNX's axis i is a tensor's axis `order[i]`.
using Order = std::vector<int>;

Order PlainOrder(int rank);
// Of NCHW, or its like in another rank, held as NHWC.
Order ChannelsLast(int rank);
// An entry for each of ONNX's axes, moved to the tensor's.
Shape Arranged(const Shape& entries, const Order& order);

// One of ONNX's tensors. Transposing and dequantising it cost nothing until a reader needs them.
struct Value {
  TensorId id = -1;                        // Of a variable.
  std::shared_ptr<const Tensor> constant;  // Else this, whose order is always plain.
  Order order;
  // ONNX sees floats. Else it sees the stored integers, whatever the tensor's quantisation.
  bool real = true;
  // Nothing else sees the tensor, so its reader may change it, or the operator that writes it.
  bool exclusive = false;
  int scale_axis = 0;  // Of a constant with several scales.

  int rank() const { return static_cast<int>(order.size()); }
};

Value ConstantValue(Tensor tensor);

struct Context {
  Builder builder;
  TensorReader reader;
  int64_t opset = 0;
  std::map<TensorId, size_t> writers;                         // Indices of operators.
  std::map<std::pair<TensorId, Order>, TensorId> transposes;  // So that each is done once.
  std::set<std::string_view> transposed;                      // Values that a Transpose reads.
};

class Call {
 public:
  Call(Context& context, const Node& node, std::vector<std::optional<Value>> inputs)
      : context_(context), node_(node), inputs_(std::move(inputs)) {}

  Context& context() { return context_; }
  Builder& builder() { return context_.builder; }
  const Node& node() const { return node_; }
  std::vector<Value>& results() { return results_; }
  void Return(Value value) { results_.push_back(std::move(value)); }

  // A constant without elements counts as left out.
  bool Has(size_t index) const;
  size_t inputs() const { return inputs_.size(); }
  const Value& In(size_t index) const;
  // Of an input that must be constant.
  std::vector<double> Reals(size_t index);
  std::vector<int64_t> Integers(size_t index);

  const Attribute* Find(std::string_view attribute) const;
  int64_t Integer(std::string_view attribute, int64_t otherwise) const;
  float Float(std::string_view attribute, float otherwise) const;
  std::string_view Text(std::string_view attribute, std::string_view otherwise) const;
  // The attribute of older operator sets, or else the input of newer ones. Empty without either.
  std::vector<int64_t> List(std::string_view attribute, size_t index = SIZE_MAX);

  // The reference lasts until the next tensor is added.
  const Tensor& Held(const Value& value) const;
  const Tensor& Constant(const Value& value) const;
  Shape ShapeOf(const Value& value) const;
  // The type that ONNX sees.
  DataType TypeOf(const Value& value) const;
  // The operator that writes it, if the value is exclusive and has not been rounded. Else null.
  Operator* FusableWriter(const Value& value);

  // The graph's tensor for `value`, in that order. A constant has at most one scale there.
  TensorId InOrder(const Value& value, const Order& order);
  // The same elements in ONNX's order, in another shape.
  Value Reshaped(const Value& value, const Shape& shape);
  // One whose tensor's real values are the numbers that ONNX sees.
  Value Numeric(const Value& value);

  // Templates for an output. `shape` is ONNX's. Floats are doubles if any of the node's inputs is.
  DataType float_type() const { return float_type_; }
  Tensor Floats(const Shape& shape, const Order& order) const;
  Tensor Like(TensorId id, const Shape& shape, const Order& order) const;

  Value Apply(const Operator::Kind& kind, const std::vector<TensorId>& operands, Tensor output,
              const Order& order, bool real);
  // The output is encoded like the first operand, and gets its shape from the shape rule.
  Value Move(const Operator::Kind& kind, const std::vector<TensorId>& operands, const Order& order,
             bool real);
  // For what the Builder has appended.
  Value Wrap(TensorId id, const Order& order, bool real);

 private:
  std::string OutputName() const;
  DataType FindFloatType() const;

  Context& context_;
  const Node& node_;
  std::vector<std::optional<Value>> inputs_;
  DataType float_type_ = FindFloatType();
  std::vector<Value> results_;
};

// How one of ONNX's operators is imported, and how much of it is implemented. A node with any other
// input, attribute or output is refused by name before anything is imported.
struct Handler {
  static constexpr size_t kAny = SIZE_MAX;

  std::function<void(Call&)> run;
  size_t max_inputs = 1;
  // Each entry is a name, which may have any value, or "name=value" for one value that is allowed.
  // Some attributes are listed although `run` does not read them, because they cannot change a
  // result here: they concern training, eight-bit floats, or an output or a mode that is refused.
  std::vector<std::string_view> attributes;
  size_t max_outputs = 1;
};

using Handlers = std::map<std::string, Handler, std::less<>>;

// What handlers build with. Each takes values as ONNX sees them.
Value Map(Call& call, const Operator::Kind& kind, const Value& argument);
// With broadcasting. A comparison gives booleans.
Value Combine(Call& call, Binary::Function function, const Value& first, const Value& second);
Value Selected(Call& call, const Value& condition, const Value& first, const Value& second);
// A number of the type that ONNX sees in `model`.
Value Scalar(Call& call, const Value& model, double number);
// As ONNX's Cast.
Value CastTo(Call& call, const Value& value, DataType type);
// `before` and `after` have an amount for each axis, which may be negative.
Value Padded(Call& call, const Value& value, const Shape& before, const Shape& after,
             const Value& filling);
// Over `axes`, which stay as sizes of 1 if it `keeps` them.
Value Reduced(Call& call, Reduce::Function function, const Value& value,
              const std::vector<int64_t>& axes, bool keeps);
Value Expanded(Call& call, const Value& value, const Shape& shape);
// With its last two axes swapped.
Value MatrixTransposed(Call& call, const Value& value);
// As NumPy's matmul.
Value MatrixProduct(Call& call, Value left, Value right);

void AddLayers(Handlers& handlers);
void AddResize(Handlers& handlers);
void AddArithmetic(Handlers& handlers);
void AddLogic(Handlers& handlers);
void AddShapes(Handlers& handlers);
void AddTransformer(Handlers& handlers);
// Builds on those above.
void AddQuantised(Handlers& handlers);

const Handlers& AllHandlers();

}  // namespace rocket::onnx
