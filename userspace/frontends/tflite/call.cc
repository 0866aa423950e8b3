// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/call.h"

#include <utility>

namespace rocket::tflite {

// A table with no fields is an offset to a list of them that gives only the two sizes.
const void* Call::EmptyTable() {
  alignas(4) static constexpr uint8_t kBytes[] = {4, 0, 4, 0, 4, 0, 0, 0};
  return kBytes + 4;
}

TensorId Call::Id(size_t index) const {
  Require(IsListed(index), "its input {} is missing", index);
  return node_.inputs[index].id;
}

std::vector<TensorId> Call::Ids(size_t first) const {
  std::vector<TensorId> ids;
  for (size_t i = first; i < node_.inputs.size(); ++i) ids.push_back(Id(i));
  return ids;
}

std::vector<int64_t> Call::IntegersOf(size_t index, int count) const {
  builder_.Spend(In(index).bytes());
  std::vector<int64_t> numbers = Integers(builder_.ValueOf(Id(index)));
  Require(count < 0 || numbers.size() == static_cast<size_t>(count),
          "its input {} holds {} values, not {}", index, numbers.size(), count);
  return numbers;
}

double Call::NumberOf(size_t index) const {
  Require(In(index).elements() == 1, "its input {} is no scalar", index);
  const Tensor& value = builder_.ValueOf(Id(index));
  return RealAt(value, value.data, 0);
}

TensorId Call::Stored(size_t index) {
  RequireOutputType(Id(index));
  const Tensor output = Out(In(index).shape);
  const Tensor& declared = node_.outputs[results_.size()];
  if (const float step = node_.inputs[index].step;
      step != 0 && IsSixteenBit(declared) && declared.quantization.scale() != step) {
    const TensorId ratio = Scalar(DataType::kFloat32, declared.quantization.scale() / step);
    return Step(Binary{Binary::Function::kMultiply}, {Id(index), ratio});
  }
  if (SameEncoding(In(index), output)) return Id(index);
  return builder_.Append(Reshape{}, {Id(index)},
                         {In(index).name, output.type, output.shape, output.quantization});
}

TensorId Call::Real(size_t index) {
  if (!In(index).quantised()) return Id(index);
  if (IsConstant(index)) return builder_.Add(Dequantised(builder_[Id(index)], ScaleAxis(index)));
  return Step(Convert{}, {Id(index)}, DataType::kFloat32);
}

Tensor Call::DynamicRangeWeights(size_t index) const {
  Tensor weights = builder_[Id(index)];
  weights.type = DataType::kInt8;
  weights.quantization.zero_points = {0};
  return weights;
}

Tensor Call::Out(const Shape& shape, size_t ahead) const {
  const size_t index = results_.size() + ahead;
  Require(index < node_.outputs.size(), "there is no output {}", index);
  Tensor output = node_.outputs[index];
  output.shape = shape;
  if (output.type == DataType::kFloat16 || IsSixteenBit(output)) {
    output.type = DataType::kFloat32;
    output.quantization = {};
  }
  return output;
}

void Call::RequireOutputType(TensorId id) const {
  Require(builder_[id].type == Out({}).type, "it cannot make {} from {}",
          rocket::Name(Out({}).type), rocket::Name(builder_[id].type));
}

TensorId Call::Step(const Operator::Kind& kind, const std::vector<TensorId>& inputs) {
  const Tensor first = builder_[inputs[0]].Like();
  return builder_.Append(kind, inputs,
                         {Name(), first.type, builder_.ShapeOf(kind, inputs), first.quantization});
}

TensorId Call::Step(const Operator::Kind& kind, const std::vector<TensorId>& inputs,
                    DataType type) {
  return builder_.Append(kind, inputs, {Name(), type, builder_.ShapeOf(kind, inputs)});
}

void Call::Return(TensorId id) {
  Require(results_.size() < node_.outputs.size(), "there is no output {}", results_.size());
  results_.push_back(id);
}

void Call::EmitAnyType(const Operator::Kind& kind, const std::vector<TensorId>& inputs) {
  std::vector<Tensor> outputs;
  for (const Shape& shape : OutputShapes(builder_.graph().tensors, kind, inputs))
    outputs.push_back(Out(shape, outputs.size()));
  for (const TensorId id : builder_.AppendMany(kind, inputs, outputs)) Return(id);
}

void Call::Emit(const Operator::Kind& kind, const std::vector<TensorId>& inputs) {
  RequireOutputType(inputs.at(0));
  EmitAnyType(kind, inputs);
}

void Call::Emit(const Operator::Kind& kind, const std::vector<TensorId>& inputs,
                const Shape& shape) {
  RequireOutputType(inputs.at(0));
  Return(builder_.Append(kind, inputs, Out(shape)));
}

// A network may rely on the range of a 16-bit activation to clamp it, though never on its rounding.
TensorId Call::Saturated(TensorId id, const Tensor& output) {
  const std::vector<Operator>& operators = builder_.graph().operators;
  if (!operators.empty() && operators.back().output() == id &&
      (operators.back().As<Reshape>() || operators.back().As<Slice>()))
    return id;
  const float step = output.quantization.scale();
  return builder_.Append(Unary{Unary::Function::kClip, INT16_MIN * step, INT16_MAX * step}, {id},
                         builder_[id].Like());
}

std::vector<TensorId> Call::Finish() && {
  Require(results_.size() == node_.outputs.size(), "it has {} outputs, not {}",
          node_.outputs.size(), results_.size());
  for (size_t i = 0; i < results_.size(); ++i) {
    if (IsSixteenBit(node_.outputs[i])) results_[i] = Saturated(results_[i], node_.outputs[i]);
  }
  return std::move(results_);
}

}  // namespace rocket::tflite
