// SPDX-License-Identifier: MIT
// ONNX's operators that make a tensor from attributes, sizes or chance.
#include <algorithm>
#include <bit>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/ir/ops/numeric.h"

namespace rocket::onnx {
namespace {

Value IntegerValue(Call& call, const std::vector<int64_t>& values, Shape shape) {
  return ConstantValue(IntegerConstant(call.Floats({}, {}).name, std::move(shape), values));
}

void ImportConstant(Call& call) {
  Require(call.node().attributes.size() == 1, "it needs one attribute");
  const auto& [name, attribute] = *call.node().attributes.begin();
  if (name == "value") return call.Return(ReadConstant(call.context(), attribute.tensor));
  const bool real = name.starts_with("value_float");
  const int count = real ? attribute.floats.size() : attribute.integers.size();
  const Shape shape = name.ends_with('s') || count != 1 ? Shape{count} : Shape{};
  if (!real) return call.Return(IntegerValue(call, attribute.integers, shape));
  call.Return(ConstantValue(
      {call.Floats({}, {}).name, DataType::kFloat32, shape, {}, ToBytes(attribute.floats)}));
}

void ImportConstantOfShape(Call& call) {
  const Attribute* given = call.Find("value");
  const Tensor one = given == nullptr ? Tensor{"", DataType::kFloat32, {}, {}, Bytes(4)}
                                      : call.context().reader.Read(given->tensor);
  Require(one.elements() == 1, "its value has {} elements", one.elements());
  const Tensor tensor{call.Floats({}, {}).name, one.type, ToShape(call.List("", 0))};
  const auto fill = [&](auto element) {
    call.Return(ConstantValue(call.builder().Filled(tensor, [&](size_t) { return element; })));
  };
  IsFloat(one.type) ? fill(RealAt(one, one.data, 0)) : fill(Int64At(one.type, one.data, 0));
  if (given != nullptr) call.results()[0].declared = DeclaredType(given->tensor);
}

void ImportRange(Call& call) {
  const DataType type = call.TypeOf(call.In(0));
  const auto emit = [&](double count, auto start, auto step) {
    Require(std::isfinite(count) && count < INT32_MAX, "it has {} elements", count);
    const Tensor tensor{call.Floats({}, {}).name, type, {static_cast<int>(std::max(count, 0.0))}};
    call.Return(
        ConstantValue(call.builder().Filled(tensor, [&](size_t i) { return start + i * step; })));
  };
  if (IsFloat(type)) {
    const double start = call.Reals(0)[0], step = call.Reals(2)[0];
    return emit(std::ceil((call.Reals(1)[0] - start) / step), start, step);
  }
  const auto integer = [&](size_t index) {
    const Tensor& given = call.Constant(call.In(index));
    return WideIntegerAt(given.type, given.data, 0);
  };
  const WideInteger start = integer(0), step = integer(2);
  Require(step != 0, "its step is 0");
  const WideInteger steps = (integer(1) - start + step - (step > 0 ? 1 : -1)) / step;
  emit(static_cast<double>(steps), start, step);
}

void ImportShape(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0));
  Slice part = WholeOf({1});
  SliceAxis(part, 0, shape.size(), call.Integer("start", 0), call.Integer("end", INT32_MAX), 1);
  const auto first = shape.begin() + part.begin[0];
  call.Return(IntegerValue(call, {first, first + part.size[0]}, part.size));
}

void ImportSize(Call& call) {
  call.Return(IntegerValue(call, {static_cast<int64_t>(call.Held(call.In(0)).elements())}, {}));
}

// Returns `value` in the type that the node's dtype names, or else in that of its input.
void ReturnAsAsked(Call& call, const Value& value) {
  if (call.Find("dtype") != nullptr)
    return call.Return(CastToDeclared(call, value, call.Integer("dtype", 0)));
  call.Return(call.inputs() == 0 ? value : CastTo(call, value, call.TypeOf(call.In(0))));
}

void ImportEyeLike(Call& call) {
  Require(call.In(0).rank() == 2, "its input is no matrix");
  const double diagonal = call.Integer("k", 0);
  ReturnAsAsked(call, Band(call, call.ShapeOf(call.In(0)), diagonal, diagonal));
}

// `a` and `b` are the parameters that RandomValues takes.
Value Drawn(Call& call, const Shape& shape, bool normal, float a, float b) {
  RandomValues kind{normal};
  if (call.Find("seed") != nullptr) kind.seed = std::bit_cast<uint32_t>(call.Float("seed", 0));
  const TensorId parameters =
      call.builder().Add({"distribution", DataType::kFloat32, {2}, {}, ToBytes(std::vector{a, b})});
  const Order order = PlainOrder(shape.size());
  return call.Apply(kind, {parameters}, call.Floats(shape, order), order, true);
}

void ImportRandom(Call& call) {
  const bool normal = call.node().type.starts_with("RandomNormal");
  const Shape shape =
      call.node().type.ends_with("Like") ? call.ShapeOf(call.In(0)) : ToShape(call.List("shape"));
  ReturnAsAsked(call, Drawn(call, shape, normal, call.Float(normal ? "mean" : "low", 0),
                            call.Float(normal ? "scale" : "high", 1)));
}

void ImportBernoulli(Call& call) {
  const Value drawn = Drawn(call, call.ShapeOf(call.In(0)), false, 0, 1);
  ReturnAsAsked(call, Combine(call, Binary::Function::kLess, drawn, call.In(0)));
}

// A sample is the number of classes whose cumulative probability a uniform draw has reached.
void ImportMultinomial(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0));
  Require(shape.size() == 2 && shape[1] > 0, "its input is no matrix of scores");
  const Value logits = call.Reshaped(call.In(0), {shape[0], 1, shape[1]});
  const Value shares = Map(call, Unary{Unary::Function::kExp}, LogSoftmax(call, logits, 2));
  const Value ends = Computed(call, Cumulative{Reduce::Function::kSum, 2}, {shares});
  // The last end need not be exactly 1.
  const Value total = Reduced(call, Reduce::Function::kMaximum, ends, {2}, true);
  const Value drawn =
      Drawn(call, {shape[0], ToSize(call.Integer("sample_size", 1)), 1}, false, 0, 1);
  const Value reached = Combine(call, Binary::Function::kLessOrEqual,
                                Combine(call, Binary::Function::kDivide, ends, total), drawn);
  const int64_t type = call.Integer("dtype", static_cast<int>(schema::DataType::kInt32));
  call.Return(
      Reduced(call, Reduce::Function::kSum, CastToDeclared(call, reached, type), {2}, false));
}

}  // namespace

Value Counting(Call& call, int count, int axis, int rank) {
  Tensor tensor{"positions", DataType::kInt64, Shape(rank, 1)};
  tensor.shape[axis] = count;
  return ConstantValue(call.builder().Filled(std::move(tensor), [](size_t i) { return i; }));
}

void AddGenerators(Handlers& handlers) {
  handlers.insert({
      {"Bernoulli", {ImportBernoulli, 1, "dtype seed"}},
      {"Constant", {ImportConstant, 0, "value value_float value_floats value_int value_ints"}},
      {"ConstantOfShape", {ImportConstantOfShape, 1, "value"}},
      {"EyeLike", {ImportEyeLike, 1, "dtype k"}},
      {"Multinomial", {ImportMultinomial, 1, "dtype=6 dtype=7 sample_size seed"}},
      {"RandomNormal", {ImportRandom, 0, "dtype mean scale seed shape"}},
      {"RandomNormalLike", {ImportRandom, 1, "dtype mean scale seed"}},
      {"RandomUniform", {ImportRandom, 0, "dtype high low seed shape"}},
      {"RandomUniformLike", {ImportRandom, 1, "dtype high low seed"}},
      {"Range", {ImportRange, 3, "stash_type=1"}},
      {"Shape", {ImportShape, 1, "end start"}},
      {"Size", {ImportSize}},
  });
}

}  // namespace rocket::onnx
