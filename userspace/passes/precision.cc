// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/quantisation.h"
#include "userspace/passes/rewrites.h"

namespace rocket {

std::vector<bool> DecisiveTensors(const Graph& graph) {
  std::vector<bool> decisive(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    if (op->As<Convolution>() || op->As<MatMul>() || op->As<Attention>() || op->As<Softmax>() ||
        op->As<Norm>() || op->As<QuantizeLinear>() || op->As<DynamicQuantizeLinear>() ||
        op->traits().ranks) {
      continue;
    }
    const bool decides =
        graph.tensors[op->output()].integral() || !Subgraphs(*op).empty() || op->traits().jumps;
    for (const TensorId id : op->inputs)
      decisive[id] = decisive[id] || decides || decisive[op->output()];
  }
  return decisive;
}

}  // namespace rocket
