// SPDX-License-Identifier: MIT
#include "userspace/ir/matrices.h"

namespace rocket {

MatmulShape MatmulShapeOf(const Tensor& left, const Tensor& right, bool transposed) {
  const int depth = left.channels(), columns = transposed ? MatrixRows(right) : right.channels();
  const int batch = right.elements() / right.channels() / MatrixRows(right);
  return {batch, static_cast<int>(left.elements() / depth / batch), depth, columns};
}

bool IsFullyConnected(std::span<const Tensor> tensors, const Operator& op) {
  const auto* conv = op.As<Convolution>();
  if (conv == nullptr || conv->depthwise || conv->groups > 1) return false;
  const Tensor &in = tensors[op.inputs[0]], &out = tensors[op.output()];
  const auto plain = [](const WindowAxis& axis) { return axis.kernel == 1 && axis.stride == 1; };
  return (conv->matrix || out.rank() != 4) && plain(conv->window.y) && plain(conv->window.x) &&
         in.pixels() == out.pixels();
}

Graph AttentionSteps(std::span<const Tensor> tensors, const Operator& op) {
  const auto& attention = std::get<Attention>(op.kind);
  Graph graph;
  for (const TensorId id : op.inputs) graph.inputs.push_back(graph.Add(tensors[id].Like()));
  const Tensor& out = tensors[op.output()];
  Tensor scores{out.name + "/scores", DataType::kFloat32, graph.tensors[0].shape};
  scores.shape.back() = MatrixRows(graph.tensors[2]);
  std::vector<TensorId> masked{graph.Combine(MatMul{attention.keys_transposed}, {0, 1}, scores)};
  if (op.inputs.size() > 3) masked.push_back(3);
  const TensorId shares = graph.Combine(Softmax{attention.scale}, masked, scores);
  graph.outputs = {graph.Combine(MatMul{}, {shares, 2}, out.Like())};
  return graph;
}

}  // namespace rocket
