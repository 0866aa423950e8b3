// SPDX-License-Identifier: MIT
// ONNX's operators that summarise, rank or accumulate the elements along some axes.
#include <set>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/ops/numeric.h"

namespace rocket::onnx {
namespace {

struct Reduction {
  std::vector<int> held_axes;
  Shape shape;
  Order order;
};

Reduction ReduceAxes(Call& call, const Value& value, const std::vector<int64_t>& listed,
                     bool keeps) {
  std::set<int> held;
  for (const int64_t axis : listed) held.insert(value.order[ResolveAxis(axis, value.rank())]);
  Reduction result{{held.begin(), held.end()}};
  for (const int axis : value.order) {
    if (held.contains(axis) && !keeps) continue;
    result.shape.push_back(held.contains(axis) ? 1 : call.Held(value).shape[axis]);
    result.order.push_back(axis -
                           (keeps ? 0 : std::distance(held.begin(), held.lower_bound(axis))));
  }
  return result;
}

// If the node lists no axes, this reduces over every axis from `first` on.
Value ReducedAsAsked(Call& call, const Value& value, Reduce::Function function, int first) {
  std::vector<int64_t> axes = call.List("axes", 1);
  if (axes.empty() && call.Integer("noop_with_empty_axes", 0) != 0) return value;
  if (axes.empty()) {
    for (int axis = first; axis < value.rank(); ++axis) axes.push_back(axis);
  }
  return Reduced(call, function, value, axes, call.Integer("keepdims", 1) != 0);
}

// Applies `function` to a sum of the input, or of its squares.
void ReturnFunctionOfSum(Call& call, Unary::Function function, bool squares) {
  // The sum of integers must not wrap around.
  Value value = call.In(0).real ? call.In(0) : CastTo(call, call.In(0), DataType::kFloat64);
  if (squares) value = Combine(call, Binary::Function::kMultiply, value, value);
  const Value sum = ReducedAsAsked(call, value, Reduce::Function::kSum, 0);
  call.Return(CastTo(call, Map(call, Unary{function}, sum), call.TypeOf(call.In(0))));
}

void ImportReduceL1(Call& call) {
  const Value sizes = Map(call, Unary{Unary::Function::kAbs}, call.In(0));
  call.Return(ReducedAsAsked(call, sizes, Reduce::Function::kSum, 0));
}

void ImportReduceSumSquare(Call& call) {
  const Value squares = Combine(call, Binary::Function::kMultiply, call.In(0), call.In(0));
  call.Return(ReducedAsAsked(call, squares, Reduce::Function::kSum, 0));
}

// The axis of `find` is one of ONNX's.
Value IndexOfBest(Call& call, const Value& value, ArgMax find, bool keeps) {
  const Reduction reduced = ReduceAxes(call, value, {find.axis}, keeps);
  find.axis = reduced.held_axes[0];
  return call.Apply(find, {call.InOrder(value, value.order)},
                    call.Typed(DataType::kInt64, reduced.shape, reduced.order), reduced.order,
                    false);
}

// The results are always sorted, which is one of the orders that sorted=0 allows.
void ImportTopK(Call& call) {
  const Value& value = call.In(0);
  const std::vector<int64_t> k = call.List("k", 1);
  Require(k.size() == 1, "its k is not one integer");
  const TopK top{value.order[ResolveAxis(call.Integer("axis", -1), value.rank())], ToSize(k[0]),
                 call.Integer("largest", 1) != 0};
  const TensorId input = call.InOrder(value, value.order);
  Tensor values = call.Like(input, {}, {});
  values.shape = call.builder().ShapeOf(top, {input});
  const Tensor indices{values.name + "/indices", DataType::kInt64, values.shape};
  const std::vector<TensorId> ids = call.builder().AppendMany(top, {input}, {values, indices});
  call.Return(call.Wrap(ids[0], value.order, value.real));
  call.Return(call.Wrap(ids[1], value.order, false));
}

// Imports Softmax or one of its kin, which is `function` along one axis.
template <Value (*function)(Call&, const Value&, int axis)>
void ImportAlongAxis(Call& call) {
  Value value = call.In(0);
  const Shape shape = call.ShapeOf(value);
  // QLinearSoftmax names the operator set whose Softmax it means.
  const bool old = call.Integer("opset", call.context().opset) < 13;
  const int usual_axis = old && call.Find("opset") == nullptr ? 1 : -1;
  int axis = ResolveAxis(call.Integer("axis", usual_axis), value.rank());
  // Older operator sets take all the later axes together.
  if (const Shape matrix = Flattened(shape, axis); old && matrix[1] != shape[axis]) {
    value = call.Reshaped(value, matrix);
    axis = 1;
  }
  call.Return(call.Reshaped(function(call, value, axis), shape));
}

Value SoftmaxAlong(Call& call, const Value& value, int axis) {
  const int held = value.order[axis];
  return Map(call, Softmax{1, held + 1 == value.rank() ? -1 : held}, value);
}

Value Hardmax(Call& call, const Value& value, int axis) {
  const Value places = Counting(call, call.ShapeOf(value)[axis], axis, value.rank());
  const Value best = IndexOfBest(call, value, {axis}, true);
  return CastTo(call, Combine(call, Binary::Function::kEqual, best, places), call.TypeOf(value));
}

void ReturnAccumulated(Call& call, Reduce::Function function) {
  const Value& value = call.In(0);
  std::vector<int64_t> axes = call.List("axis", 1);
  if (axes.empty() && function == Reduce::Function::kLogSumExp) axes = {0};
  Require(axes.size() == 1, "its axis is not one integer");
  const Cumulative kind{function, value.order[ResolveAxis(axes[0], value.rank())],
                        call.Integer("exclusive", 0) != 0, call.Integer("reverse", 0) != 0};
  call.Return(Map(call, kind, value));
}

}  // namespace

Value Reduced(Call& call, Reduce::Function function, const Value& value,
              const std::vector<int64_t>& axes, bool keeps) {
  const Reduction reduced = ReduceAxes(call, value, axes, keeps);
  return call.Apply(
      Reduce{function, reduced.held_axes}, {call.InOrder(call.Numeric(value), value.order)},
      call.Typed(call.TypeOf(value), reduced.shape, reduced.order), reduced.order, value.real);
}

// Taking the largest value off first keeps the precision of a result that is near 0.
Value LogSoftmax(Call& call, const Value& value, int axis) {
  Value result = value;
  for (const auto function : {Reduce::Function::kMaximum, Reduce::Function::kLogSumExp}) {
    result = Combine(call, Binary::Function::kSubtract, result,
                     Reduced(call, function, result, {axis}, true));
  }
  return result;
}

void AddReductions(Handlers& handlers) {
  const auto reduce = [](Reduce::Function function, int first = 0) {
    return [=](Call& call) { call.Return(ReducedAsAsked(call, call.In(0), function, first)); };
  };
  const char* const of_reduction = "axes keepdims noop_with_empty_axes";
  const auto of_sum = [](Unary::Function function, bool squares) {
    return [=](Call& call) { ReturnFunctionOfSum(call, function, squares); };
  };
  const auto accumulate = [](Reduce::Function function) {
    return [=](Call& call) { ReturnAccumulated(call, function); };
  };
  const auto find = [](bool smallest) {
    return [=](Call& call) {
      const ArgMax kind{ResolveAxis(call.Integer("axis", 0), call.In(0).rank()), smallest,
                        call.Integer("select_last_index", 0) != 0};
      call.Return(IndexOfBest(call, call.In(0), kind, call.Integer("keepdims", 1) != 0));
    };
  };
  const auto determinant = [](Call& call) {
    call.Return(Computed(call, Determinant{}, {call.In(0)}));
  };
  handlers.insert({
      {"ArgMax", {find(false), 1, "axis keepdims select_last_index"}},
      {"ArgMin", {find(true), 1, "axis keepdims select_last_index"}},
      {"CumProd", {accumulate(Reduce::Function::kProduct), 2, "exclusive reverse"}},
      {"CumSum", {accumulate(Reduce::Function::kSum), 2, "exclusive reverse"}},
      {"Det", {determinant}},
      {"GlobalAveragePool", {reduce(Reduce::Function::kMean, 2)}},
      {"GlobalMaxPool", {reduce(Reduce::Function::kMaximum, 2)}},
      {"Hardmax", {ImportAlongAxis<Hardmax>, 1, "axis"}},
      {"LogCumSumExp", {accumulate(Reduce::Function::kLogSumExp), 1, "axis"}},
      {"LogSoftmax", {ImportAlongAxis<LogSoftmax>, 1, "axis"}},
      {"ReduceL1", {ImportReduceL1, 2, of_reduction}},
      {"ReduceL2", {of_sum(Unary::Function::kSqrt, true), 2, of_reduction}},
      {"ReduceLogSum", {of_sum(Unary::Function::kLog, false), 2, of_reduction}},
      {"ReduceLogSumExp", {reduce(Reduce::Function::kLogSumExp), 2, of_reduction}},
      {"ReduceMax", {reduce(Reduce::Function::kMaximum), 2, of_reduction}},
      {"ReduceMean", {reduce(Reduce::Function::kMean), 2, of_reduction}},
      {"ReduceMin", {reduce(Reduce::Function::kMinimum), 2, of_reduction}},
      {"ReduceProd", {reduce(Reduce::Function::kProduct), 2, of_reduction}},
      {"ReduceSum", {reduce(Reduce::Function::kSum), 2, of_reduction}},
      {"ReduceSumSquare", {ImportReduceSumSquare, 2, of_reduction}},
      {"Softmax", {ImportAlongAxis<SoftmaxAlong>, 1, "axis"}},
      {"TopK", {ImportTopK, 2, "axis k largest sorted", 2}},
  });
}

}  // namespace rocket::onnx
