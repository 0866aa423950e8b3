// SPDX-License-Identifier: MIT
// What importing one ONNX node works with.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "userspace/frontends/onnx/file.h"

namespace rocket::onnx {

// ONNX's axis i is a tensor's axis `order[i]`.
using Order = std::vector<int>;

Order PlainOrder(int rank);
// Returns the order of an NCHW tensor that is held as NHWC, or the equivalent for another rank.
Order ChannelsLast(int rank);
// Takes an entry for each of ONNX's axes, and moves each to the tensor's axis.
Shape Arranged(const Shape& entries, const Order& order);

// One of ONNX's tensors. Transposing and dequantising it cost nothing until a reader needs them.
struct Value {
  TensorId id = -1;                        // This is set for a variable.
  std::shared_ptr<const Tensor> constant;  // A constant is always in ONNX's order.
  Order order;
  // Whether ONNX sees floats. If not, it sees the stored integers, whatever their quantisation.
  bool real = true;
  // Nothing else sees the tensor, so its reader may change it, or the operator that writes it.
  bool exclusive = false;
  int scale_axis = 0;  // If a constant has several scales, they run along this axis.
  // ONNX's number for its type, or 0 if that is not known. It tells float16, bfloat16 and the
  // integers of 2 and 4 bits from the wider types that hold them.
  int64_t declared = 0;

  int rank() const { return static_cast<int>(order.size()); }
};

Value ConstantValue(Tensor tensor);

struct Context {
  Builder builder;
  TensorReader reader;
  int64_t opset = 0;
  std::map<TensorId, size_t> writers;  // The operator that writes each tensor.
  std::map<std::pair<TensorId, Order>, TensorId> transposes;  // Each is appended only once.
  std::set<std::string_view> transposed;                      // Values that a Transpose reads.
  const Model* model = nullptr;  // Only a node that holds a graph needs it.
  std::deque<Tensor> reordered;  // Call::Constant() returns references to these.
};

// Reads a tensor that the file stores.
Value ReadConstant(Context& context, ByteView tensor);

class Call {
 public:
  Call(Context& context, const Node& node, std::vector<std::optional<Value>> inputs)
      : context_(context), node_(node), inputs_(std::move(inputs)) {}

  Context& context() { return context_; }
  Builder& builder() { return context_.builder; }
  const Node& node() const { return node_; }
  std::vector<Value>& results() { return results_; }
  void Return(Value value) { results_.push_back(std::move(value)); }

  // Whether an optional input is given. An empty one counts as left out, though In() returns it.
  bool Has(size_t index) const;
  size_t inputs() const { return inputs_.size(); }
  const Value& In(size_t index) const;
  // These read an input that is not empty, as Constant() does.
  std::vector<double> Reals(size_t index);
  std::vector<int64_t> Integers(size_t index);

  const Attribute* Find(std::string_view attribute) const;
  int64_t Integer(std::string_view attribute, int64_t otherwise) const;
  float Float(std::string_view attribute, float otherwise) const;
  std::string_view Text(std::string_view attribute, std::string_view otherwise) const;
  // Reads a list that older operator sets give as an attribute, and newer ones as an input. The
  // list is empty if the node has neither.
  std::vector<int64_t> List(std::string_view attribute, size_t index = SIZE_MAX);

  // Returns the tensor that holds `value`. The reference lasts until the next tensor is added.
  const Tensor& Held(const Value& value) const;
  // Returns its contents, in ONNX's order. For a variable, this costs what Builder::ValueOf() does.
  const Tensor& Constant(const Value& value) const;
  Shape ShapeOf(const Value& value) const;
  // The type that ONNX sees.
  DataType TypeOf(const Value& value) const;
  // Whether `value.declared` is known, and still fits the type that ONNX sees.
  bool IsDeclared(const Value& value) const;
  // Returns the operator that writes `value`, if a reader may fuse itself into that operator: the
  // value must be exclusive and not yet rounded. Otherwise it returns null.
  Operator* FusableWriter(const Value& value);

  // Returns a tensor of the graph that holds `value` in that order, transposing it if necessary. A
  // constant with several scales is dequantised.
  TensorId InOrder(const Value& value, const Order& order);
  // Does the same in ONNX's order, and dequantises what ONNX sees as floats.
  TensorId AsOutput(const Value& value);
  // Reshapes a value as ONNX's Reshape does.
  Value Reshaped(const Value& value, const Shape& shape);
  // Drops the quantisation of a value that ONNX sees as integers, so that arithmetic uses those.
  Value Numeric(const Value& value);

  // These describe a new output, whose `shape` is in ONNX's order. Floats are doubles if any of the
  // node's inputs is.
  DataType float_type() const { return float_type_; }
  Tensor Floats(const Shape& shape, const Order& order) const;
  Tensor Typed(DataType type, const Shape& shape, const Order& order) const;
  Tensor Like(TensorId id, const Shape& shape, const Order& order) const;

  // Appends an operator with one output, and returns that.
  Value Apply(const Operator::Kind& kind, const std::vector<TensorId>& operands, Tensor output,
              const Order& order, bool real);
  // The output is encoded like the first operand, and gets its shape from the shape rule.
  Value Move(const Operator::Kind& kind, const std::vector<TensorId>& operands, const Order& order,
             bool real);
  // Makes a Value of a tensor that the Builder has just appended.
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
  // Spaces separate the entries. Each is a name, which may have any value, or "name=value" for one
  // value that is allowed.
  // Some attributes are listed although `run` does not read them, because they cannot change a
  // result here: they concern training, eight-bit floats, or an output or a mode that is refused.
  const char* attributes = "";
  size_t max_outputs = 1;
};

using Handlers = std::map<std::string, Handler, std::less<>>;

// Handlers are built from these functions, which take and return values as ONNX sees them.
Value Map(Call& call, const Operator::Kind& kind, const Value& argument);
// Applies an operator to its operands in ONNX's order. The result has the type of the first.
Value Computed(Call& call, const Operator::Kind& kind, const std::vector<Value>& operands);
// The operands are broadcast. A comparison gives booleans.
Value Combine(Call& call, Binary::Function function, const Value& first, const Value& second);
Value Selected(Call& call, const Value& condition, const Value& first, const Value& second);
// Makes a matrix of booleans that is true from diagonal `first` to `last`. The main one is 0.
Value Band(Call& call, const Shape& matrix, double first, double last);
// Makes a constant of the type that ONNX sees in `model`.
Value Scalar(Call& call, const Value& model, double number);
// Casts as ONNX's Cast does.
Value CastTo(Call& call, const Value& value, DataType type);
// This takes one of ONNX's numbers for a type, and also rounds or wraps to the narrow ones.
Value CastToDeclared(Call& call, const Value& value, int64_t type);
// Rounds floats to float16 or bfloat16 if `type` is one of those, and otherwise changes nothing.
Value RoundedTo(Call& call, const Value& value, int64_t type);
// Makes the int64 constant 0, 1, 2 and so on, in a shape of `rank` axes where it lies along `axis`.
Value Counting(Call& call, int count, int axis = 0, int rank = 1);
// `slice` refers to ONNX's axes.
Value Sliced(Call& call, const Value& value, const Slice& slice);
// Axis i of the result is axis `axes[i]` of `value`.
Value Permuted(Call& call, Value value, const std::vector<int>& axes);
// Picks entries along an axis, as ONNX's Gather does.
Value Gathered(Call& call, const Value& value, const Value& indices, int axis);
// Returns the logarithm of the softmax along an axis.
Value LogSoftmax(Call& call, const Value& value, int axis);
// `before` and `after` have an amount for each axis, which may be negative.
Value Padded(Call& call, const Value& value, const Shape& before, const Shape& after,
             const Value& filling);
// Reduces over `axes`, which stay as sizes of 1 if it `keeps` them.
Value Reduced(Call& call, Reduce::Function function, const Value& value,
              const std::vector<int64_t>& axes, bool keeps);
Value Expanded(Call& call, const Value& value, const Shape& shape);
// Returns the coordinates of the elements that are not zero, as [rank, count].
Value NonZeroOf(Call& call, const Value& value);
// Swaps the last two axes.
Value MatrixTransposed(Call& call, const Value& value);
// Multiplies as NumPy's matmul does.
Value MatrixProduct(Call& call, Value left, Value right);

using NamedValues = std::map<std::string_view, Value>;

// Appends a graph's nodes to the Builder, and returns its outputs. `given` has its inputs, and the
// values that it reads from outside.
std::vector<Value> ImportNodes(Context& context, const Body& graph, const NamedValues& given);

void AddControl(Handlers& handlers);
void AddLayers(Handlers& handlers);
void AddResize(Handlers& handlers);
void AddArithmetic(Handlers& handlers);
void AddLogic(Handlers& handlers);
void AddSelection(Handlers& handlers);
void AddShapes(Handlers& handlers);
void AddCasts(Handlers& handlers);
void AddEinsum(Handlers& handlers);
void AddGenerators(Handlers& handlers);
void AddIndexing(Handlers& handlers);
void AddLosses(Handlers& handlers);
void AddPadding(Handlers& handlers);
void AddReductions(Handlers& handlers);
void AddSignal(Handlers& handlers);
void AddAttention(Handlers& handlers);
void AddBlocks(Handlers& handlers);
void AddFused(Handlers& handlers);
void AddFusedAttention(Handlers& handlers);
void AddLoops(Handlers& handlers);
void AddNorms(Handlers& handlers);
void AddPools(Handlers& handlers);
void AddRecurrent(Handlers& handlers);
void AddSampling(Handlers& handlers);
// These two must be called last, because they look up the others.
void AddInteger(Handlers& handlers);
void AddQuantised(Handlers& handlers);

const Handlers& AllHandlers();

}  // namespace rocket::onnx
