// SPDX-License-Identifier: MIT
// ONNX's operators whose data decides the size of their result.
#include "userspace/ir/ops/selection.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

void ImportNonMaxSuppression(Call& call) {
  const auto number = [&](size_t index) {
    if (!call.Has(index)) return 0.0;
    Require(call.Held(call.In(index)).elements() == 1, "its input {} is not one number", index);
    return call.Reals(index)[0];
  };
  Require(call.In(0).real && call.In(1).real, "its boxes and scores must be floats");
  Require(!call.Has(2) || !call.In(2).real, "its count of boxes must be an integer");
  // A threshold that every score passes, such as minus infinity, is one that cannot be saved.
  const float least = number(4);
  const bool selective = call.Has(4) && least != -HUGE_VALF;
  const SuppressBoxes suppress{static_cast<int>(std::clamp<double>(number(2), 0, INT32_MAX)),
                               static_cast<float>(number(3)), selective, selective ? least : 0,
                               call.Integer("center_point_box", 0) != 0};
  const Order order = PlainOrder(3);
  const std::vector<TensorId> inputs = {call.InOrder(call.In(0), order),
                                        call.InOrder(call.In(1), order)};
  Builder& builder = call.builder();
  const Tensor rows{call.Floats({}, {}).name, DataType::kInt64, builder.ShapeOf(suppress, inputs)};
  if (rows.empty()) return call.Return(ConstantValue(rows));
  const std::vector<TensorId> ids =
      builder.AppendMany(suppress, inputs, {rows, {rows.name + "/count", DataType::kInt64}});
  call.Return(call.Wrap(builder.Leading(ids[0], 0, ids[1]), PlainOrder(2), false));
}

// Returns the node's first input and its axis. Without an axis, the input counts as a list.
std::pair<Value, int> InputAndAxis(Call& call) {
  const Value& value = call.In(0);
  if (call.Find("axis") != nullptr)
    return {value, ResolveAxis(call.Integer("axis", 0), value.rank())};
  return {call.Reshaped(value, {ToSize(call.Held(value).elements())}), 0};
}

void ImportCompress(Call& call) {
  const auto [value, axis] = InputAndAxis(call);
  Require(call.In(1).rank() == 1, "its condition is no list");
  const Value kept = NonZeroOf(call, call.In(1));
  call.Return(Gathered(call, value, call.Reshaped(kept, {call.ShapeOf(kept)[1]}), axis));
}

void ImportUnique(Call& call) {
  const auto [value, axis] = InputAndAxis(call);
  const Tensor list = call.Typed(DataType::kInt64, {call.ShapeOf(value)[axis]}, {0});
  if (list.empty()) {
    call.results() = {value, ConstantValue(list), ConstantValue(list), ConstantValue(list)};
    return;
  }
  std::vector<int> axes = PlainOrder(value.rank());
  std::rotate(axes.begin(), axes.begin() + axis, axes.begin() + axis + 1);
  const Value moved = Permuted(call, call.Numeric(value), axes);
  const Value rows = call.Reshaped(moved, Flattened(call.ShapeOf(moved), 1));
  Builder& builder = call.builder();
  const std::vector<TensorId> ids =
      builder.AppendMany(Unique{call.Integer("sorted", 1) != 0}, {call.InOrder(rows, {0, 1})},
                         {list, list, list, {list.name + "/count", DataType::kInt64}});
  const Value inverse = call.Wrap(ids[1], {0}, false);
  for (const TensorId id : ids) builder.Hold(id);
  const Value firsts = call.Wrap(builder.Leading(ids[0], 0, ids[3]), {0}, false);
  const Value counts = call.Wrap(builder.Leading(ids[2], 0, ids[3]), {0}, false);
  for (const TensorId id : ids) builder.Release(id);
  call.results() = {Gathered(call, value, firsts, axis), firsts, inverse, counts};
}

}  // namespace

Value NonZeroOf(Call& call, const Value& value) {
  const TensorId id = call.InOrder(call.Numeric(value), PlainOrder(value.rank()));
  return call.Wrap(call.builder().NonZeroIndices(id), {1, 0}, false);
}

void AddSelection(Handlers& handlers) {
  // As in ONNX Runtime, a scalar counts as a list of one.
  const auto non_zero = [](Call& call) {
    const Value& value = call.In(0);
    call.Return(NonZeroOf(call, value.rank() == 0 ? call.Reshaped(value, {1}) : value));
  };
  handlers.insert({
      {"Compress", {ImportCompress, 2, "axis"}},
      {"NonMaxSuppression", {ImportNonMaxSuppression, 5, "center_point_box=0 center_point_box=1"}},
      {"NonZero", {non_zero}},
      {"Unique", {ImportUnique, 1, "axis sorted", 4}},
  });
}

}  // namespace rocket::onnx
