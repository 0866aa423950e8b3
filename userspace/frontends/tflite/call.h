// SPDX-License-Identifier: MIT
// What the importer of one TFLite operator works with.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "userspace/base/error.h"
#include "userspace/frontends/tflite/node.h"

namespace rocket::tflite {

class Call {
 public:
  Call(Builder& builder, TfliteScope& scope, const TfliteNode& node)
      : builder_(builder), scope_(scope), node_(node) {}

  Builder& builder() { return builder_; }
  TfliteScope& scope() { return scope_; }
  const TfliteNode& node() const { return node_; }
  Builtin code() const { return node_.code; }
  const TfliteOptions& options() const { return node_.options; }
  // The reference lasts until the next tensor is added.
  const Tensor& operator[](TensorId id) const { return builder_[id]; }

  // Returns the options in the file, which are all at their defaults if it has none of this type.
  template <typename Table>
  const Table& Own() const {
    const Table* table = node_.table == nullptr ? nullptr : node_.table->options_as<Table>();
    return table != nullptr ? *table : *static_cast<const Table*>(EmptyTable());
  }

  // Whether an optional input is given. An empty one counts as left out, though Id() returns it.
  bool Has(size_t index) const { return IsListed(index) && !builder_[Id(index)].empty(); }
  bool IsListed(size_t index) const {
    return index < node_.inputs.size() && node_.inputs[index].id >= 0;
  }
  TensorId Id(size_t index) const;
  // Returns the inputs from `first` on.
  std::vector<TensorId> Ids(size_t first = 0) const;
  Tensor In(size_t index) const { return builder_[Id(index)].Like(); }
  bool IsConstant(size_t index) const { return builder_[Id(index)].constant(); }
  int ScaleAxis(size_t index) const { return node_.inputs[index].scale_axis; }

  // These read an input's values, as Builder::ValueOf() does. There must be `count` of them, if
  // that is given.
  double NumberOf(size_t index) const;
  std::vector<int64_t> IntegersOf(size_t index, int count = -1) const;
  // Reads a list of sizes, which unlike a shape may be of any length.
  Shape Sizes(size_t index) const { return Transformed(IntegersOf(index), ToSize); }

  // Returns an input's stored values with the output's quantisation, because LiteRT never rescales
  // elements that it moves, selects or interpolates.
  TensorId Stored(size_t index);
  // Returns an input's real values, in float32 if it is quantised.
  TensorId Real(size_t index);
  // Returns eight-bit weights of a float operator. LiteRT takes them as signed and without a zero
  // point, whatever their type: TensorFlow 1's dynamic-range quantiser called them uint8.
  Tensor DynamicRangeWeights(size_t index) const;

  // Describes the next output that has no result yet, or a later one. float16 and 16-bit
  // activations are computed as float32.
  Tensor Out(const Shape& shape, size_t ahead = 0) const;
  void RequireOutputType(TensorId id) const;

  // Appends a step on the way to the result. Without a `type`, it has the first input's encoding.
  TensorId Step(const Operator::Kind& kind, const std::vector<TensorId>& inputs);
  TensorId Step(const Operator::Kind& kind, const std::vector<TensorId>& inputs, DataType type);
  // Adds a constant whose element i is `value(i)`, as Generate() takes it.
  TensorId Constant(DataType type, const Shape& shape, auto value) {
    return builder_.Add(builder_.Filled({Name(), type, shape}, value));
  }
  TensorId Scalar(DataType type, auto value) {
    return Constant(type, {}, [=](size_t /*index*/) { return value; });
  }
  // Adds an int64 constant whose elements count up from 0.
  TensorId Iota(const Shape& shape) {
    return Constant(DataType::kInt64, shape, [](size_t i) { return i; });
  }

  // Makes the tensor the node's next result.
  void Return(TensorId id);
  // Appends an operator that writes the node's next outputs, whose shapes come from its shape rule.
  void EmitAnyType(const Operator::Kind& kind, const std::vector<TensorId>& inputs);
  // Does the same for an operator whose first output must have the type of its first input.
  void Emit(const Operator::Kind& kind, const std::vector<TensorId>& inputs);
  // This form is for an operator that has no shape rule, or whose output is reshaped.
  void Emit(const Operator::Kind& kind, const std::vector<TensorId>& inputs, const Shape& shape);
  void Map(const Operator::Kind& kind) { Emit(kind, {Id(0)}); }

  std::vector<TensorId> Finish() &&;

 private:
  static const void* EmptyTable();
  // The steps of an operator are named after its output.
  std::string Name() const { return node_.outputs.empty() ? "" : node_.outputs[0].name; }
  TensorId Saturated(TensorId id, const Tensor& output);

  Builder& builder_;
  TfliteScope& scope_;
  const TfliteNode& node_;
  std::vector<TensorId> results_;
};

// How much of an operator is implemented. Whatever else a model asks for is refused.
struct Handler {
  static constexpr size_t kAny = SIZE_MAX;

  // The versions are those that LiteRT 2.4 knows. A later one may give an operator another meaning.
  int newest_version;
  size_t max_inputs;
  std::function<void(Call&)> run;
  bool starts_afresh = false;  // Its inputs that are variables count as left out.
};

struct Handlers {
  std::map<Builtin, Handler> builtin;
  std::map<std::string, Handler> custom;
};

const Handlers& AllHandlers();

// Each family of operators has a file, which adds its handlers.
void AddArithmetic(Handlers& handlers);
void AddControl(Handlers& handlers);
void AddDetection(Handlers& handlers);
void AddIndexing(Handlers& handlers);
void AddLayers(Handlers& handlers);
void AddRearranging(Handlers& handlers);
void AddRecurrent(Handlers& handlers);
void AddShapes(Handlers& handlers);

}  // namespace rocket::tflite
