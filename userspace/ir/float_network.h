// SPDX-License-Identifier: MIT
// Float networks with seeded weights, for tests. Each layer keeps its values at about the size of
// its input's.
#pragma once

#include "userspace/ir/synthetic.h"

namespace rocket {

class FloatNetwork {
 public:
  explicit FloatNetwork(uint64_t seed) : random_(seed) {}

  TensorId Input(const Shape& shape);
  // Its values lie between `least` and `most`.
  TensorId Constant(const Shape& shape, double least, double most);

  // Of the spec, only the channels, the window, the padding, the kind and the activation count.
  TensorId Convolve(TensorId x, const LayerSpec& spec, int groups = 1);
  // A transposed convolution whose output is `stride` times as large as its input.
  TensorId Spread(TensorId x, int channels, int kernel, int stride, bool depthwise = false);
  // The pool's own window gets the padding.
  template <typename Kind>
  TensorId Pool(Kind pool, TensorId x, Padding padding) {
    const Shape output = Windowed(x, pool.window, padding, shape(x).back());
    return Move(pool, x, output);
  }
  TensorId Enlarge(TensorId x, int down, int across, bool linear);

  // The first takes the output's shape from the operator's rule.
  TensorId Map(const Operator::Kind& kind, const std::vector<TensorId>& inputs);
  TensorId Move(const Operator::Kind& kind, TensorId x, const Shape& shape);

  Shape shape(TensorId id) const { return graph_.tensors[id].shape; }
  Random& random() { return random_; }
  Graph Finish(std::vector<TensorId> outputs);

 private:
  Shape Windowed(TensorId x, Window& window, Padding padding, int channels) const;
  Tensor Next(const Shape& shape) const;

  Random random_;
  Graph graph_;
};

// Returns a convolution, and then about `steps` of all that runs between convolutions in fp16.
Graph RandomFloatNetwork(uint64_t seed, int steps);

}  // namespace rocket
