// SPDX-License-Identifier: MIT
#include "userspace/ir/synthetic.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace rocket {

SyntheticNetwork::SyntheticNetwork(uint64_t seed, DataType type, Shape input_shape,
                                   int input_zero_point)
    : random_(seed) {
  const Quantization quantization{{0.04f}, {RangeOf(type).min + input_zero_point}};
  graph_.inputs = {graph_.Add({"input", type, std::move(input_shape), quantization})};
  graph_.outputs = graph_.inputs;
}

Tensor SyntheticNetwork::NextTensor(Window& window, Padding padding) const {
  Tensor next = last();
  next.name = fmt::format("layer{}", graph_.operators.size());
  next.shape[1] = ApplyPadding(padding, last().height(), window.y);
  next.shape[2] = ApplyPadding(padding, last().width(), window.x);
  return next;
}

SyntheticNetwork& SyntheticNetwork::Convolve(const LayerSpec& spec) {
  constexpr double kOutputDeviation = 36;
  constexpr float kOutputScale = 0.04f;
  const Tensor input = last();
  const int lowest = RangeOf(input.type).min;
  Convolution conv{
      .window = spec.window, .depthwise = spec.depthwise, .activation = spec.activation};
  Tensor output = NextTensor(conv.window, spec.padding);
  output.shape[3] = spec.channels;
  output.quantization = {{kOutputScale}, {lowest + spec.output_zero_point}};

  Tensor weights{output.name + "/weights",
                 input.type,
                 {spec.depthwise ? 1 : spec.channels, spec.window.y.kernel, spec.window.x.kernel,
                  spec.depthwise ? spec.channels : input.channels()}};
  weights.data = random_.Noise(weights.elements());
  std::vector<double> sums(spec.channels), squares(spec.channels, 1);
  const size_t taps = weights.elements() / spec.channels;
  for (size_t i = 0; i < weights.elements(); ++i) {
    const double weight =
        IntegerAt(weights.type, weights.data, i) - lowest - spec.weight_zero_point;
    const size_t channel = spec.depthwise ? i % spec.channels : i / taps;
    sums[channel] += weight;
    squares[channel] += weight * weight;
  }

  const double widest = deviation_ * std::sqrt(*std::max_element(squares.begin(), squares.end()));
  const double to_weight_scale = kOutputScale / input.quantization.scale();
  const double input_mean = mean_ + lowest - input.quantization.zero_point();
  std::vector<int32_t> biases;
  for (int channel = 0; channel < spec.channels; ++channel) {
    const double gain = kOutputDeviation / widest /
                        std::lerp(1, spec.scale_spread, random_.Fraction() * (channel % 4) / 3);
    const int centre = random_.Between(118, 138) - spec.output_zero_point;
    biases.push_back(
        std::lround(std::clamp(centre / gain - input_mean * sums[channel], -1e9, 1e9)));
    if (channel == 0 || spec.scale_spread > 1) {
      weights.quantization.scales.push_back(gain * to_weight_scale);
      weights.quantization.zero_points.push_back(lowest + spec.weight_zero_point);
    }
  }

  Tensor bias{output.name + "/bias", DataType::kInt32, {spec.channels}, {}, ToBytes(biases)};
  for (const float scale : weights.quantization.scales) {
    bias.quantization.scales.push_back(scale * input.quantization.scale());
    bias.quantization.zero_points.push_back(0);
  }
  conv.weights = graph_.Add(std::move(weights));
  conv.bias = graph_.Add(std::move(bias));
  graph_.outputs = {graph_.Apply(conv, graph_.outputs[0], std::move(output))};
  mean_ = 128;
  deviation_ = kOutputDeviation;
  return *this;
}

SyntheticNetwork& SyntheticNetwork::Pool(Window window, Padding padding) {
  Tensor output = NextTensor(window, padding);
  graph_.outputs = {graph_.Apply(AveragePool{window}, graph_.outputs[0], std::move(output))};
  // Part of the variation lies between channels, which a pool does not average away.
  deviation_ = std::max(deviation_ / std::sqrt(window.y.kernel * window.x.kernel), 10.0);
  return *this;
}

}  // namespace rocket
