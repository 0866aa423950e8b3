// SPDX-License-Identifier: MIT
// ONNX's losses, with which a model scores labels that it is given.
#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/ops/indexing.h"

namespace rocket::onnx {
namespace {

// `logs` has the logarithm of each class's probability along axis 1.
Value LossOf(Call& call, const Value& logs) {
  using enum Binary::Function;
  Value labels = call.In(1);
  const Shape shape = call.ShapeOf(labels);
  Require(!shape.empty(), "its labels are a scalar");
  const Value zero = Scalar(call, logs, 0);
  std::optional<Value> ignored;
  if (call.Find("ignore_index") != nullptr) {
    ignored = Combine(call, kEqual, labels, Scalar(call, labels, call.Integer("ignore_index", 0)));
    labels = Selected(call, *ignored, Scalar(call, labels, 0), labels);
  }
  Shape column = shape;
  column.insert(column.begin() + 1, 1);
  const Value picked = Computed(call, GatherElements{1}, {logs, call.Reshaped(labels, column)});
  Value weights = call.Has(2) ? Gathered(call, call.In(2), labels, 0)
                              : Expanded(call, Scalar(call, logs, 1), shape);
  Value losses = Combine(call, kMultiply, call.Reshaped(picked, shape), weights);
  losses = Map(call, Unary{Unary::Function::kNegate}, losses);
  if (ignored) {
    weights = Selected(call, *ignored, zero, weights);
    losses = Selected(call, *ignored, zero, losses);
  }

  const std::string_view reduction = call.Text("reduction", "mean");
  if (reduction == "none") return losses;
  const auto total = [&](const Value& value) {
    const Order axes = PlainOrder(value.rank());
    return Reduced(call, Reduce::Function::kSum, value, {axes.begin(), axes.end()}, false);
  };
  Value sum = total(losses);
  return reduction == "sum" ? sum : Combine(call, kDivide, sum, total(weights));
}

void ImportCrossEntropy(Call& call) {
  const Value logs = LogSoftmax(call, call.In(0), 1);
  call.Return(LossOf(call, logs));
  call.Return(logs);
}

}  // namespace

void AddLosses(Handlers& handlers) {
  const auto likelihood = [](Call& call) { call.Return(LossOf(call, call.In(0))); };
  const char* const of_loss = "ignore_index reduction=mean reduction=none reduction=sum";
  handlers.insert({
      {"NegativeLogLikelihoodLoss", {likelihood, 3, of_loss}},
      {"SoftmaxCrossEntropyLoss", {ImportCrossEntropy, 3, of_loss, 2}},
  });
}

}  // namespace rocket::onnx
