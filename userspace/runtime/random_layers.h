// SPDX-License-Identifier: MIT
// Seeded convolutions, for tests.
#pragma once

#include <cmath>

#include "userspace/ir/branching.h"

namespace rocket {

inline constexpr double kMostMacs = 2e7;

// Returns a size up to `most`, with each doubling as likely as the next.
inline int Spread(Random& random, int most) {
  return std::min<int>(std::exp2(random.Fraction() * std::log2(most + 1)), most);
}

inline int AnyChannels(Random& random) {
  return random.Between(0, 19) == 0 ? 2048 : Spread(random, 2048);
}

inline WindowAxis AnyAxis(Random& random) {
  return {random.Between(0, 7) == 0 ? Spread(random, 36) : Spread(random, 5),
          random.Between(0, 9) == 0 ? random.Between(1, 64) : Spread(random, 7)};
}

// The three zero points each go through all 256 values as `seed` counts.
inline Graph AnyShape(Random& random, int seed) {
  while (true) {
    const Shape input{1, Spread(random, 300), Spread(random, 300), AnyChannels(random)};
    LayerSpec spec{.window = {AnyAxis(random), AnyAxis(random)},
                   .depthwise = random.Between(0, 3) == 0,
                   .weight_zero_point = seed * 37 % 256,
                   .output_zero_point = (seed * 101 + seed / 256) % 256,
                   .scale_spread = random.Flip() ? 1.0 : 1 + Spread(random, 1000),
                   .activation = static_cast<Activation>(random.Flip() * random.Between(1, 3))};
    spec.channels = spec.depthwise ? input[3] : AnyChannels(random);
    const auto& [y, x] = spec.window;
    if (y.kernel <= input[1] && x.kernel <= input[2] && random.Flip())
      spec.padding = Padding::kValid;
    const double macs = 1.0 * DivideUp(input[1], y.stride) * DivideUp(input[2], x.stride) *
                        y.kernel * x.kernel * RoundUp(input[3], 32) *
                        (spec.depthwise ? 1 : RoundUp(spec.channels, 32));
    if (macs > kMostMacs || input[1] * input[2] * input[3] > 1 << 21) continue;
    const DataType type = random.Flip() ? DataType::kInt8 : DataType::kUint8;
    return SyntheticNetwork(random.Next(), type, input, seed % 256).Convolve(spec).graph();
  }
}

inline DataType AnyType(Random& random) {
  return random.Flip() ? DataType::kInt8 : DataType::kUint8;
}

inline Activation AnyActivation(Random& random) {
  return random.Flip() ? Activation::kNone : static_cast<Activation>(random.Between(1, 3));
}

// It has any shape and scales, within the hardware's limits and beyond them.
inline Graph AnyConvolution(int seed) {
  Random random(seed);
  Graph graph = AnyShape(random, seed);
  if (random.Between(0, 3) > 0) return graph;
  const int shared = random.Between(-30, 24);
  for (float& scale : graph.tensors[1].quantization.scales) {
    scale = std::ldexp(scale, shared - random.Flip() * random.Between(0, 20));
  }
  return graph;
}

// It has few channels, often as an image does. One in four has a function after it.
inline Graph AnyFirstLayer(int seed) {
  Random random(seed);
  const bool image = random.Flip();
  const auto axis = [&] { return WindowAxis{random.Between(1, 8), random.Between(1, 9)}; };
  const Window window = image ? SquareWindow(2 * random.Between(0, 3) + 1, random.Between(1, 2))
                              : Window{axis(), axis()};
  const bool large = image && seed % 16 == 1;
  const Shape shape{random.Between(1, 2), large ? 300 : random.Between(8, 40),
                    large   ? 256
                    : image ? 32 * random.Between(1, 3)
                            : random.Between(8, 70),
                    image ? random.Between(1, 4) : random.Between(1, 15)};
  const DataType type = AnyType(random);
  Graph graph = SyntheticNetwork(seed, type, shape, 64 * random.Between(0, 2))
                    .Convolve({.channels = random.Between(1, large ? 20 : 100),
                               .window = window,
                               .padding = seed % 5 ? Padding::kSame : Padding::kValid,
                               .weight_zero_point = random.Between(100, 160),
                               .activation = AnyActivation(random)})
                    .graph();
  if (seed % 4 == 0) {
    const Tensor like = graph.tensors[graph.outputs[0]];
    graph.outputs = {graph.Apply(Unary{Unary::Function::kHardSwish}, graph.outputs[0], like)};
  }
  return graph;
}

// Its plane takes one task or several. An add, a function or nothing follows it.
inline Graph AnyBlock(int seed) {
  Random random(seed);
  BranchingNetwork net(seed, AnyType(random));
  const int channels = 16 * random.Between(1, 5), width = 8 << random.Between(0, 8);
  const TensorId x = net.Input({1, random.Between(7, 40), width, channels});
  const TensorId y = net.Convolve(x, {.channels = channels,
                                      .window = {{random.Between(1, 7)}, {random.Between(1, 2)}},
                                      .depthwise = random.Flip(),
                                      .weight_zero_point = seed % 7 == 0 ? 0 : 128,
                                      .activation = AnyActivation(random)});
  if (seed % 3 == 2) return net.Finish({y});
  if (seed % 3 == 1) return net.Finish({net.Map(Unary{Unary::Function::kHardSwish}, {y})});
  const TensorId other = net.Input(net.shape(y));
  const TensorId sum = net.Map(Binary{Binary::Function::kAdd, AnyActivation(random)}, {y, other});
  Graph graph = net.Finish({sum});
  // The sum often saturates wherever the convolution does, so that the two can be one task.
  const Quantization own = graph.tensors[y].quantization;
  graph.tensors[other].quantization.scales[0] = own.scale() / 16;
  graph.tensors[sum].quantization = own;
  graph.tensors[sum].quantization.scales[0] *= 0.7 + 0.3 * random.Fraction();
  return graph;
}

}  // namespace rocket
