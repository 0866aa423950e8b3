// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/call.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "userspace/base/error.h"

namespace rocket::onnx {
namespace {

// Whether elements lie in the same sequence in both orders.
bool SameSequence(const Shape& shape, const Order& a, const Order& b) {
  for (size_t i = 0; i < shape.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (shape[i] > 1 && shape[j] > 1 && (a[i] < a[j]) != (b[i] < b[j])) return false;
    }
  }
  return true;
}

}  // namespace

Order PlainOrder(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order ChannelsLast(int rank) {
  Order order = PlainOrder(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Shape Arranged(const Shape& entries, const Order& order) {
  Require(entries.size() == order.size(), "it gives {} values for {} axes", entries.size(),
          order.size());
  Shape arranged(entries.size());
  for (size_t axis = 0; axis < order.size(); ++axis) arranged[order[axis]] = entries[axis];
  return arranged;
}

Value ConstantValue(Tensor tensor) {
  Value value{.order = PlainOrder(tensor.rank()), .real = IsFloat(tensor.type)};
  value.constant = std::make_shared<const Tensor>(std::move(tensor));
  return value;
}

Value ReadConstant(Context& context, ByteView tensor) {
  Value value = ConstantValue(context.reader.Read(tensor));
  value.declared = DeclaredType(tensor);
  return value;
}

bool Call::Has(size_t index) const {
  return index < inputs_.size() && inputs_[index] && !Held(In(index)).empty();
}

const Value& Call::In(size_t index) const {
  Require(index < inputs_.size() && inputs_[index], "its input {} is missing", index);
  return *inputs_[index];
}

std::vector<double> Call::Reals(size_t index) {
  const Tensor& held = Constant(In(index));
  builder().Spend(8 * held.elements());
  const Quantization& quantization = held.quantization;
  const auto channel = ScaleIndices(held, In(index).scale_axis);
  const Tensor bare{"", held.type};
  std::vector<double> values(held.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = RealAt(bare, held.data, i);
    if (In(index).real)
      values[i] =
          (values[i] - quantization.zero_point(channel(i))) * quantization.scale(channel(i));
  }
  return values;
}

std::vector<int64_t> Call::Integers(size_t index) {
  builder().Spend(Constant(In(index)).bytes());
  return rocket::Integers(Constant(In(index)));
}

const Attribute* Call::Find(std::string_view attribute) const {
  const auto found = node_.attributes.find(attribute);
  return found == node_.attributes.end() ? nullptr : &found->second;
}

int64_t Call::Integer(std::string_view attribute, int64_t otherwise) const {
  const Attribute* found = Find(attribute);
  if (found == nullptr) return otherwise;
  Require(found->integers.size() == 1, "its {} is not one integer", attribute);
  return found->integers[0];
}

float Call::Float(std::string_view attribute, float otherwise) const {
  const Attribute* found = Find(attribute);
  if (found == nullptr) return otherwise;
  Require(found->floats.size() == 1, "its {} is not one float", attribute);
  return found->floats[0];
}

std::string_view Call::Text(std::string_view attribute, std::string_view otherwise) const {
  const Attribute* found = Find(attribute);
  return found == nullptr ? otherwise : found->text;
}

std::vector<int64_t> Call::List(std::string_view attribute, size_t index) {
  if (const Attribute* found = Find(attribute)) return found->integers;
  return Has(index) ? Integers(index) : std::vector<int64_t>();
}

const Tensor& Call::Held(const Value& value) const {
  return value.constant ? *value.constant : context_.builder[value.id];
}

const Tensor& Call::Constant(const Value& value) const {
  if (!value.constant) {
    const Tensor& held = context_.builder.ValueOf(value.id);
    if (std::ranges::is_sorted(value.order)) return held;
    return context_.reordered.emplace_back(Transposed(held, value.order));
  }
  Require(!value.constant->empty(), "'{}' is empty", value.constant->name);
  return *value.constant;
}

Shape Call::ShapeOf(const Value& value) const {
  return Transformed(value.order, [&](int axis) { return Held(value).shape[axis]; });
}

DataType Call::TypeOf(const Value& value) const {
  const DataType held = Held(value).type;
  return value.real && held != DataType::kFloat64 ? DataType::kFloat32 : held;
}

bool Call::IsDeclared(const Value& value) const {
  return value.declared != 0 && ImportType(value.declared) == TypeOf(value);
}

Operator* Call::FusableWriter(const Value& value) {
  const auto writer = context_.writers.find(value.id);
  if (!value.exclusive || writer == context_.writers.end() || builder().Settled(value.id))
    return nullptr;
  Operator& op = builder().graph().operators[writer->second];
  const bool open = Held(value).type == DataType::kFloat32 && !op.traits().uses_stored_values;
  return open ? &op : nullptr;
}

TensorId Call::InOrder(const Value& value, const Order& order) {
  Require(order.size() == value.order.size(), "'{}' has {} dimensions, not {}", Held(value).name,
          value.rank(), order.size());
  const Shape shape = ShapeOf(value), from = Arranged(value.order, order);
  if (value.constant) {
    Tensor tensor = *value.constant;
    if (tensor.quantization.scales.size() > 1 || !IsEightBit(tensor.type)) {
      if (value.real) tensor = Dequantised(tensor, value.scale_axis);
      tensor.quantization = {};
    }
    return builder().Add(order == value.order ? std::move(tensor) : Transposed(tensor, from));
  }
  if (SameSequence(shape, value.order, order))
    return builder().Reshaped(value.id, Arranged(shape, order));
  const auto [entry, added] = context_.transposes.try_emplace({value.id, from});
  if (added) entry->second = builder().Transposed(value.id, from);
  return entry->second;
}

TensorId Call::AsOutput(const Value& value) {
  const TensorId id = InOrder(value, PlainOrder(value.rank()));
  if (!value.real || IsFloat(builder()[id].type)) return id;
  return builder().Append(Convert{}, {id}, {"", DataType::kFloat32, builder()[id].shape});
}

Value Call::Reshaped(const Value& value, const Shape& shape) {
  if (shape == ShapeOf(value)) return value;
  const Order plain = PlainOrder(value.rank());
  const TensorId id =
      InOrder(value, SameSequence(ShapeOf(value), value.order, plain) ? value.order : plain);
  const Order order = PlainOrder(shape.size());
  return Apply(Reshape{}, {id}, Like(id, shape, order), order, value.real);
}

Value Call::Numeric(const Value& value) {
  if (value.real || !Held(value).quantised()) return value;
  const TensorId id = InOrder(value, value.order);
  Tensor bare = builder()[id].Like();
  bare.quantization = {};
  return Apply(Reshape{}, {id}, std::move(bare), value.order, false);
}

std::string Call::OutputName() const {
  return results_.size() < node_.outputs.size() ? ImportName(node_.outputs[results_.size()])
                                                : node_.type;
}

DataType Call::FindFloatType() const {
  const bool doubles = std::ranges::any_of(inputs_, [&](const std::optional<Value>& input) {
    return input && Held(*input).type == DataType::kFloat64;
  });
  return doubles ? DataType::kFloat64 : DataType::kFloat32;
}

Tensor Call::Floats(const Shape& shape, const Order& order) const {
  return Typed(float_type_, shape, order);
}

Tensor Call::Typed(DataType type, const Shape& shape, const Order& order) const {
  return {OutputName(), type, Arranged(shape, order)};
}

Tensor Call::Like(TensorId id, const Shape& shape, const Order& order) const {
  const Tensor& model = context_.builder[id];
  return {OutputName(), model.type, Arranged(shape, order), model.quantization};
}

Value Call::Apply(const Operator::Kind& kind, const std::vector<TensorId>& operands, Tensor output,
                  const Order& order, bool real) {
  return Wrap(builder().Append(kind, operands, std::move(output)), order, real);
}

Value Call::Move(const Operator::Kind& kind, const std::vector<TensorId>& operands,
                 const Order& order, bool real) {
  Tensor output = Like(operands[0], {}, {});
  output.shape = builder().ShapeOf(kind, operands);
  return Apply(kind, operands, std::move(output), order, real);
}

Value Call::Wrap(TensorId id, const Order& order, bool real) {
  Graph& graph = builder().graph();
  if (!graph.tensors[id].constant()) {
    context_.writers[id] = graph.operators.size() - 1;
    return {id, nullptr, order, real, true};
  }
  Tensor folded = std::exchange(graph.tensors[id], graph.tensors[id].Like());
  Value value =
      ConstantValue(std::ranges::is_sorted(order) ? std::move(folded) : Transposed(folded, order));
  value.real = real;
  return value;
}

}  // namespace rocket::onnx
