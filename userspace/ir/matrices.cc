// SPDX-License-Identifier: MIT
#include "userspace/ir/matrices.h"

namespace rocket {

bool IsFullyConnected(std::span<const Tensor> tensors, const Operator& op) {
  const auto* conv = op.As<Convolution>();
  if (conv == nullptr || conv->depthwise || conv->groups > 1) return false;
  const Tensor &in = tensors[op.inputs[0]], &out = tensors[op.output()];
  const auto plain = [](const WindowAxis& axis) { return axis.kernel == 1 && axis.stride == 1; };
  return (conv->matrix || out.rank() != 4) && plain(conv->window.y) && plain(conv->window.x) &&
         in.pixels() == out.pixels();
}

Graph AttentionSteps(std::span<const Tensor> tensors, const Operator& op) {
  Graph graph;
  op.As<Attention>()->ForEachStep(op.In(tensors), [&](const auto& kind, const OpTensors& step) {
    graph.tensors.assign(step.tensors.begin(), step.tensors.end());
    graph.outputs = {step.outputs[0]};
    graph.operators.push_back({kind, {step.inputs.begin(), step.inputs.end()}, graph.outputs});
  });
  for (TensorId id = 0; id < std::ssize(op.inputs); ++id) graph.inputs.push_back(id);
  return graph;
}

}  // namespace rocket
