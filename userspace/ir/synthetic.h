// SPDX-License-Identifier: MIT
// Networks of seeded random layers, for tests.
#pragma once

#include "userspace/base/random.h"
#include "userspace/ir/graph.h"

namespace rocket {

// Zero points count from the type's lowest value, so that one description serves int8 and uint8.
struct LayerSpec {
  int channels = 32;  // The output has this many.
  Window window;
  Padding padding = Padding::kSame;
  bool depthwise = false;
  int weight_zero_point = 128;
  int output_zero_point = 128;
  double scale_spread = 1;  // Above 1, the channels' scales differ by up to this factor.
  Activation activation = Activation::kNone;
};

constexpr Window SquareWindow(int kernel, int stride = 1) {
  return {{kernel, stride}, {kernel, stride}};
}

// Biases and scales are chosen so that noise at the input gives outputs that cover the type's
// range, on both sides of the zero point, and seldom saturate.
class SyntheticNetwork {
 public:
  SyntheticNetwork(uint64_t seed, DataType type, Shape input_shape, int input_zero_point);

  SyntheticNetwork& Convolve(const LayerSpec& spec);
  SyntheticNetwork& Pool(Window window, Padding padding);

  // The graph's output is the latest layer.
  const Graph& graph() const { return graph_; }

 private:
  const Tensor& last() const { return graph_.tensors[graph_.outputs[0]]; }
  Tensor NextTensor(Window& window, Padding padding) const;

  Random random_;
  Graph graph_;
  // These describe the latest layer's values, counted from the type's lowest value.
  double mean_ = 127.5;
  double deviation_ = 74;
};

}  // namespace rocket
