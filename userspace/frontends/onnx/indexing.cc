// SPDX-License-Identifier: MIT
// ONNX's operators that read or write elements at positions that a tensor gives.
#include "userspace/ir/ops/indexing.h"
#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

// `runs` is the shape of the runs of indices.
Value GatheredRuns(Call& call, const Gather& gather, const Value& value, const Value& indices,
                   const Shape& runs) {
  const Shape shape = gather.ShapeFor(call.ShapeOf(value), runs);
  // A table of float16, such as an embedding, stays as it is. Only the rows that are read widen.
  const bool half = call.Held(value).type == DataType::kFloat16;
  const TensorId id =
      half ? call.builder().Add(call.Held(value)) : call.InOrder(value, PlainOrder(value.rank()));
  const TensorId places = call.InOrder(indices, PlainOrder(indices.rank()));
  const Order order = PlainOrder(shape.size());
  const Tensor output = half ? call.Floats(shape, order) : call.Like(id, shape, order);
  return call.Apply(gather, {id, places}, output, order, value.real);
}

void ImportGather(Call& call) {
  const int axis = ResolveAxis(call.Integer("axis", 0), call.In(0).rank());
  call.Return(Gathered(call, call.In(0), call.In(1), axis));
}

void ImportGatherNd(Call& call) {
  const Shape shape = call.ShapeOf(call.In(1));
  const int batch = ToSize(call.Integer("batch_dims", 0));
  Require(!shape.empty(), "its indices are a scalar");
  Require(batch >= 0 && batch < std::ssize(shape), "its batch_dims is {}", batch);
  call.Return(GatheredRuns(call, {batch, shape.back(), batch}, call.In(0), call.In(1),
                           {shape.begin() + batch, shape.end() - 1}));
}

void ImportGatherElements(Call& call) {
  const Value &value = call.In(0), &indices = call.In(1);
  const Order order = PlainOrder(value.rank());
  call.Return(call.Move(GatherElements{ResolveAxis(call.Integer("axis", 0), value.rank())},
                        {call.InOrder(value, order), call.InOrder(indices, order)}, order,
                        value.real));
}

Value Scattered(Call& call, const Scatter& scatter, const Value& value, const Value& indices,
                const Value& updates) {
  Require(call.TypeOf(updates) == call.TypeOf(value), "it mixes {} and {}",
          Name(call.TypeOf(value)), Name(call.TypeOf(updates)));
  if (call.Held(updates).empty()) return value;
  return Computed(call, scatter, {value, indices, updates});
}

void ImportScatter(Call& call) {
  using enum Scatter::Function;
  constexpr std::pair<std::string_view, Scatter::Function> kReductions[] = {
      {"add", kAdd}, {"mul", kMultiply}, {"max", kMaximum}, {"min", kMinimum}, {"mean", kMean}};
  Scatter scatter;
  for (const auto& [name, function] : kReductions) {
    if (call.Text("reduction", "none") == name) scatter.function = function;
  }
  if (call.node().type != "ScatterND")
    scatter.axis = ResolveAxis(call.Integer("axis", 0), call.In(0).rank());
  call.Return(Scattered(call, scatter, call.In(0), call.In(1), call.In(2)));
}

// Writes each batch's part of a cache of keys or values, from that batch's own position on.
void ImportTensorScatter(Call& call) {
  const Value &cache = call.In(0), &update = call.In(1);
  const Shape shape = call.ShapeOf(update);
  const int axis = ResolveAxis(call.Integer("axis", -2), cache.rank());
  Require(axis > 0 && update.rank() == cache.rank(), "its update does not fit its cache");
  Value places = Counting(call, shape[axis], axis, update.rank());
  if (call.Has(2)) {
    Shape by_batch(shape.size(), 1);
    by_batch[0] = shape[0];
    places = Combine(call, Binary::Function::kAdd, places, call.Reshaped(call.In(2), by_batch));
  }
  if (call.Text("mode", "linear") == "circular") {
    places = Combine(call, Binary::Function::kModulo, places,
                     Scalar(call, places, call.ShapeOf(cache)[axis]));
  }
  call.Return(Scattered(call, {.axis = axis}, cache, Expanded(call, places, shape), update));
}

void ImportOneHot(Call& call) {
  const double depth = call.Reals(1)[0];
  Require(depth >= 1 && depth <= INT32_MAX, "its depth is {}", depth);
  Require(call.ShapeOf(call.In(2)) == Shape{2}, "its values are not a pair");
  Shape shape = call.ShapeOf(call.In(0));
  const int axis = ResolveAxis(call.Integer("axis", -1), shape.size() + 1);
  shape.insert(shape.begin() + axis, 1);
  Value indices = call.Reshaped(CastTo(call, call.In(0), DataType::kInt64), shape);
  const Value negative = Combine(call, Binary::Function::kLess, indices, Scalar(call, indices, 0));
  const Value wrapped =
      Combine(call, Binary::Function::kAdd, indices, Scalar(call, indices, depth));
  indices = Selected(call, negative, wrapped, indices);
  const Value hot = Combine(call, Binary::Function::kEqual, indices,
                            Counting(call, static_cast<int>(depth), axis, shape.size()));
  const Value off = Sliced(call, call.In(2), {{0}, {1}, {1}});
  call.Return(Selected(call, hot, Sliced(call, call.In(2), {{1}, {1}, {1}}), off));
}

void ImportReverseSequence(Call& call) {
  const int64_t batch_axis = call.Integer("batch_axis", 1);
  Require(call.In(0).rank() >= 2 && batch_axis != call.Integer("time_axis", 0),
          "it needs an axis for the batch and another for time");
  std::vector<int> axes = PlainOrder(call.In(0).rank());
  std::swap(axes[0], axes[batch_axis]);
  const Value value = Permuted(call, call.In(0), axes);
  const Shape shape = call.ShapeOf(value);
  const Value lengths = call.Reshaped(call.In(1), {shape[0], 1}), times = Counting(call, shape[1]);
  const Value last = Combine(call, Binary::Function::kSubtract, lengths, Scalar(call, lengths, 1));
  const Value mirrored = Combine(call, Binary::Function::kSubtract, last, times);
  const Value places =
      Selected(call, Combine(call, Binary::Function::kLess, times, lengths), mirrored, times);
  call.Return(Permuted(call, GatheredRuns(call, {1, 1, 1}, value, places, {shape[1]}), axes));
}

}  // namespace

Value Gathered(Call& call, const Value& value, const Value& indices, int axis) {
  return GatheredRuns(call, {axis, 1}, value, indices, call.ShapeOf(indices));
}

void AddIndexing(Handlers& handlers) {
  handlers.insert({
      {"Gather", {ImportGather, 2, "axis"}},
      {"GatherElements", {ImportGatherElements, 2, "axis"}},
      {"GatherND", {ImportGatherNd, 2, "batch_dims"}},
      {"OneHot", {ImportOneHot, 3, "axis"}},
      {"ReverseSequence",
       {ImportReverseSequence, 2, "batch_axis=0 batch_axis=1 time_axis=0 time_axis=1"}},
      {"Scatter", {ImportScatter, 3, "axis"}},
      {"ScatterElements",
       {ImportScatter, 3,
        "axis reduction=none reduction=add reduction=mul reduction=max reduction=min "
        "reduction=mean"}},
      {"ScatterND",
       {ImportScatter, 3,
        "reduction=none reduction=add reduction=mul reduction=max reduction=min reduction=mean"}},
      {"TensorScatter", {ImportTensorScatter, 3, "axis mode=circular mode=linear"}},
  });
}

}  // namespace rocket::onnx
