// SPDX-License-Identifier: MIT
// Comparisons and choices, with which masks are made.
#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

using Two = Binary::Function;

Value Negated(Call& call, const Value& value) {
  return Combine(call, Two::kEqual, value, Scalar(call, value, 0));
}

void Triangle(Call& call) {
  const Value& value = call.In(0);
  const Shape shape = call.ShapeOf(value);
  Require(shape.size() >= 2, "its input is no matrix");
  const double diagonal = call.Has(1) ? call.Reals(1)[0] : 0;
  const bool upper = call.Integer("upper", 1) != 0;
  Tensor kept{"triangle", DataType::kBool, {shape.end() - 2, shape.end()}};
  call.builder().Spend(kept.bytes());
  for (int64_t i = 0, count = kept.elements(); i < count; ++i) {
    const int64_t offset = i % shape.back() - i / shape.back();
    kept.data.Edit().push_back(upper ? offset >= diagonal : offset <= diagonal);
  }
  call.Return(Choice(call, ConstantValue(std::move(kept)), value, Scalar(call, value, 0)));
}

}  // namespace

Value Choice(Call& call, const Value& condition, const Value& first, const Value& second) {
  Require(call.TypeOf(first) == call.TypeOf(second), "it mixes {} and {}", Name(call.TypeOf(first)),
          Name(call.TypeOf(second)));
  Shape shape;
  std::vector<TensorId> ids;
  for (const Value* value : {&condition, &first, &second}) {
    shape = BroadcastShape(shape, call.ShapeOf(*value));
    ids.push_back(call.Laid(call.Numeric(*value), PlainOrder(value->rank())));
  }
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
  handlers.insert(
      {{"And", binary(Two::kMinimum)},
       {"Equal", binary(Two::kEqual)},
       {"Greater", binary(Two::kLess, 1)},
       {"GreaterOrEqual", binary(Two::kLessOrEqual, 1)},
       {"IsNaN", unequal(0)},
       {"Less", binary(Two::kLess)},
       {"LessOrEqual", binary(Two::kLessOrEqual)},
       {"Not", [](Call& call) { call.Return(Negated(call, call.In(0))); }},
       {"Or", binary(Two::kMaximum)},
       {"Trilu", Triangle},
       {"Where", [](Call& call) { call.Return(Choice(call, call.In(0), call.In(1), call.In(2))); }},
       {"Xor", unequal(1)}});
}

}  // namespace rocket::onnx
