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
      {"NonMaxSuppression", {ImportNonMaxSuppression, 5, "center_point_box=0 center_point_box=1"}},
      {"NonZero", {non_zero}},
  });
}

}  // namespace rocket::onnx
