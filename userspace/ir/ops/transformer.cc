// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/transformer.h"

#include "userspace/ir/reference.h"
#include "userspace/ir/validate.h"

namespace rocket {

Graph Attention::Steps(const OpTensors& op) const {
  Graph graph;
  for (size_t i = 0; i < op.inputs.size(); ++i) graph.inputs.push_back(graph.Add(op.in(i).Like()));
  Tensor scores{op.out().name + "/scores", DataType::kFloat32, op.in().shape};
  scores.shape.back() = MatrixRows(op.in(2));
  std::vector<TensorId> masked = {graph.Combine(MatMul{keys_transposed}, {0, 1}, scores)};
  if (op.inputs.size() > 3) masked.push_back(3);
  const TensorId shares = graph.Combine(Softmax{scale}, masked, scores);
  graph.outputs = {graph.Combine(MatMul{}, {shares, 2}, op.out().Like())};
  return graph;
}

void Attention::Check(const OpTensors& op) const {
  for (size_t i = 0; i < 3; ++i) Require(op.in(i).rank() >= 2, "its inputs are no matrices");
  Validate(Steps(op));
}

Bytes Attention::Evaluate(const OpData& op) const {
  return RunGraph(Steps(op), op.data, reference::Evaluate)[0];
}

}  // namespace rocket
