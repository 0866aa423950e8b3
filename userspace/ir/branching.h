// SPDX-License-Identifier: MIT
// Seeded networks that fork and join, for tests.
#pragma once

#include "userspace/ir/synthetic.h"

namespace rocket {

// Each method appends an operator to feature maps of eight bits, and returns its output.
class BranchingNetwork {
 public:
  BranchingNetwork(uint64_t seed, DataType type) : random_(seed), type_(type) {}

  TensorId Input(const Shape& shape);
  // `spec.channels` is a multiple of `groups`.
  TensorId Convolve(TensorId input, const LayerSpec& spec, int groups = 1);
  TensorId Pool(TensorId input, bool largest, Window window, Padding padding);
  TensorId Mean(TensorId input);
  TensorId Join(const std::vector<TensorId>& parts);
  TensorId Channels(TensorId input, int first, int count);
  // The output gets a scale and a zero point of its own. A second input may be broadcast.
  TensorId Map(const Operator::Kind& kind, const std::vector<TensorId>& inputs);
  // The output keeps the input's type and quantisation.
  TensorId Move(const Operator::Kind& kind, TensorId input, const Shape& shape);
  TensorId Constant(const Shape& shape);

  Shape shape(TensorId id) const { return graph_.tensors[id].shape; }
  Graph Finish(std::vector<TensorId> outputs);

 private:
  Tensor Fresh(const Shape& shape);
  Tensor Next(const Shape& shape, const Quantization& quantization) const;

  Random random_;
  DataType type_;
  Graph graph_;
};

// Makes about `steps` operators, of every kind that the NPU can run and some that it cannot.
Graph RandomNetwork(uint64_t seed, int steps);

}  // namespace rocket
