// SPDX-License-Identifier: MIT
// Operators seen as matrix products.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

// Of the matrices in its last two axes.
inline int MatrixRows(const Tensor& tensor) {
  return tensor.rank() < 2 ? 1 : tensor.shape[tensor.rank() - 2];
}

// `batch` products of [rows, depth] and [depth, columns].
struct MatmulShape {
  int batch;
  int rows;
  int depth;
  int columns;
};

// Of a MatMul, or of a fully connected layer, whose weights are a transposed second input.
MatmulShape MatmulShapeOf(const Tensor& left, const Tensor& right, bool transposed);

// Whether it is a fully connected layer, and no layer of an image network.
bool IsFullyConnected(std::span<const Tensor> tensors, const Operator& op);

// An Attention as its three steps. The graph's inputs are the operator's.
Graph AttentionSteps(std::span<const Tensor> tensors, const Operator& op);

// Runs those. `evaluate(tensors, op, inputs)` gives the result of one.
template <typename Evaluate>
Bytes EvaluateAttention(std::span<const Tensor> tensors, const Operator& op,
                        std::span<const ByteView> inputs, Evaluate evaluate) {
  const Graph steps = AttentionSteps(tensors, op);
  Bytes latest;
  for (const Operator& step : steps.operators) {
    std::vector<ByteView> data;
    data.reserve(step.inputs.size());
    for (const size_t id : step.inputs) data.push_back(id < inputs.size() ? inputs[id] : latest);
    latest = std::move(evaluate(steps.tensors, step, data)[0]);
  }
  return latest;
}

}  // namespace rocket
