// SPDX-License-Identifier: MIT
// Comparisons and choices, with which masks are made, and the operators on bits.
#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

using Two = Binary::Function;

Value Negated(Call& call, const Value& value) {
  return Combine(call, Two::kEqual, value, Scalar(call, value, 0));
}

void ImportTrilu(Call& call) {
  const Value& value = call.In(0);
  const Shape shape = call.ShapeOf(value);
  Require(shape.size() >= 2, "its input is no matrix");
  const double diagonal = call.Has(1) ? call.Reals(1)[0] : 0;
  const bool upper = call.Integer("upper", 1) != 0;
  const Value kept = Band(call, {shape.end() - 2, shape.end()}, upper ? diagonal : -HUGE_VAL,
                          upper ? HUGE_VAL : diagonal);
  call.Return(Selected(call, kept, value, Scalar(call, value, 0)));
}

void ImportIsInf(Call& call) {
  const bool positive = call.Integer("detect_positive", 1) != 0;
  const bool negative = call.Integer("detect_negative", 1) != 0;
  const Value value =
      positive && negative ? Map(call, Unary{Unary::Function::kAbs}, call.In(0)) : call.In(0);
  const double wanted = positive ? HUGE_VAL : negative ? -HUGE_VAL : NAN;
  call.Return(Combine(call, Two::kEqual, value, Scalar(call, value, wanted)));
}

void ImportBitwiseNot(Call& call) {
  const Value& value = call.In(0);
  const Value ones = Scalar(call, value, IsUnsigned(call.TypeOf(value)) ? HUGE_VAL : -1);
  call.Return(Combine(call, Two::kBitXor, value, ones));
}

void ImportBitShift(Call& call) {
  Require(call.Find("direction") != nullptr, "it has no direction");
  const Two function = call.Text("direction", "") == "LEFT" ? Two::kShiftLeft : Two::kShiftRight;
  call.Return(Combine(call, function, call.In(0), call.In(1)));
}

}  // namespace

Value Band(Call& call, const Shape& matrix, double first, double last) {
  return ConstantValue(call.builder().Filled({"band", DataType::kBool, matrix}, [&](int64_t i) {
    const int64_t diagonal = i % matrix[1] - i / matrix[1];
    return diagonal >= first && diagonal <= last;
  }));
}

Value Selected(Call& call, const Value& condition, const Value& first, const Value& second) {
  Require(call.TypeOf(first) == call.TypeOf(second), "it mixes {} and {}", Name(call.TypeOf(first)),
          Name(call.TypeOf(second)));
  std::vector<TensorId> ids;
  for (const Value* value : {&condition, &first, &second})
    ids.push_back(call.InOrder(call.Numeric(*value), PlainOrder(value->rank())));
  const Shape shape = call.builder().ShapeOf(Where{}, ids);
  const Order order = PlainOrder(shape.size());
  return call.Apply(Where{}, ids,
                    first.real ? call.Floats(shape, order) : call.Like(ids[1], shape, order), order,
                    first.real);
}

void AddLogic(Handlers& handlers) {
  const auto binary = [](Two function, size_t first = 0) {
    return [=](Call& call) {
      call.Return(Combine(call, function, call.In(first), call.In(1 - first)));
    };
  };
  const auto unequal = [](size_t second) {
    return [=](Call& call) {
      call.Return(Negated(call, Combine(call, Two::kEqual, call.In(0), call.In(second))));
    };
  };
  const auto where = [](Call& call) {
    call.Return(Selected(call, call.In(0), call.In(1), call.In(2)));
  };
  handlers.insert({
      {"And", {binary(Two::kMinimum), 2}},
      {"BitShift", {ImportBitShift, 2, "direction=LEFT direction=RIGHT"}},
      {"BitwiseAnd", {binary(Two::kBitAnd), 2}},
      {"BitwiseNot", {ImportBitwiseNot}},
      {"BitwiseOr", {binary(Two::kBitOr), 2}},
      {"BitwiseXor", {binary(Two::kBitXor), 2}},
      {"Equal", {binary(Two::kEqual), 2}},
      {"Greater", {binary(Two::kLess, 1), 2}},
      {"GreaterOrEqual", {binary(Two::kLessOrEqual, 1), 2}},
      {"IsInf", {ImportIsInf, 1, "detect_negative detect_positive"}},
      {"IsNaN", {unequal(0)}},
      {"Less", {binary(Two::kLess), 2}},
      {"LessOrEqual", {binary(Two::kLessOrEqual), 2}},
      {"Not", {[](Call& call) { call.Return(Negated(call, call.In(0))); }}},
      {"Or", {binary(Two::kMaximum), 2}},
      {"Trilu", {ImportTrilu, 2, "upper"}},
      {"Where", {where, 3}},
      {"Xor", {unequal(1), 2}},
  });
}

}  // namespace rocket::onnx
