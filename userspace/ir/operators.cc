// SPDX-License-Identifier: MIT
#include "userspace/ir/operators.h"

#include "userspace/ir/ops/all.h"

namespace rocket {

OpTraits Operator::traits() const {
  OpTraits traits = Visit([](const auto& op) { return op.Traits(); }, kind);
  // An optional input, such as the value that a Pad adds, brings in elements of its own.
  traits.only_moves &= inputs.size() == traits.min_inputs;
  return traits;
}

std::vector<Shape> OutputShapes(std::span<const Tensor> tensors, const Operator::Kind& kind,
                                std::span<const TensorId> inputs) {
  const OpTensors operands{tensors, inputs};
  const auto apply_rule = [&](const auto& op) -> std::vector<Shape> {
    operands.RequireInputs(op.Traits());
    if constexpr (requires { op.OutputShapes(operands); }) return op.OutputShapes(operands);
    Fail(ErrorKind::kInternal, "a {} has no shape rule", op.Traits().name);
  };
  return Visit(apply_rule, kind);
}

int64_t MultiplyAccumulates(std::span<const Tensor> tensors, const Operator& op) {
  const OpTensors operands = op.In(tensors);
  const auto count = [&](const auto& kind) -> int64_t {
    if constexpr (requires { kind.MultiplyAccumulates(operands); })
      return kind.MultiplyAccumulates(operands);
    return 0;
  };
  return Visit(count, op.kind);
}

Activation* ActivationOf(Operator& op) {
  const auto find = [](auto& kind) -> Activation* {
    if constexpr (requires { kind.activation; }) return &kind.activation;
    return nullptr;
  };
  return Visit(find, op.kind);
}

std::vector<Subgraph> Subgraphs(const Operator& op) {
  const auto list = [](const auto& kind) -> std::vector<Subgraph> {
    if constexpr (requires { kind.Subgraphs(); }) return kind.Subgraphs();
    return {};
  };
  return Visit(list, op.kind);
}

std::vector<TensorId> TensorsRead(const Operator& op) {
  std::vector<TensorId> read = op.inputs;
  if (const auto* conv = op.As<Convolution>()) {
    read.push_back(conv->weights);
    if (conv->bias) read.push_back(*conv->bias);
  }
  return read;
}

}  // namespace rocket
