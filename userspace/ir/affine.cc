// SPDX-License-Identifier: MIT
#include "userspace/ir/affine.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "userspace/base/derived.h"
#include "userspace/base/digest.h"

namespace rocket {
namespace {

// Multiplies the float weights of each output channel by its scale.
SharedBytes ScaledWeights(const Tensor& weights, bool depthwise,
                          const std::vector<double>& scales) {
  if (std::ranges::all_of(scales, [](double scale) { return scale == 1; })) return weights.data;
  const std::string recipe =
      Digest().Add(depthwise ? "scaled columns" : "scaled rows").Add(ToBytes(scales)).Text();
  return Derive(weights.data, recipe, [&] {
    const ByteView from = weights.data;
    Bytes scaled(from.size());
    const size_t count = weights.elements(), run = depthwise ? 1 : count / scales.size();
    for (size_t first = 0; first < count; first += run) {
      const double scale = scales[first / run % scales.size()];
      for (size_t i = first; i < first + run; ++i)
        Store<float>(scaled, 4 * i, Load<float>(from, 4 * i) * scale);
    }
    return scaled;
  });
}

}  // namespace

std::optional<Affine> AffineOf(std::span<const Tensor> tensors, const Operator& op) {
  using Function = Binary::Function;
  const auto* binary = op.As<Binary>();
  if (binary == nullptr) return std::nullopt;
  const bool first = tensors[op.inputs[0]].constant();
  const Tensor& constant = tensors[op.inputs[!first]];
  const Tensor& variable = tensors[op.inputs[first]];
  const Function function = binary->function;
  const bool adds = function == Function::kAdd || function == Function::kSubtract;
  const bool scales = function == Function::kMultiply || (function == Function::kDivide && !first);
  if (!(adds || scales) || !constant.constant() || variable.constant() || variable.integral() ||
      variable.shape != tensors[op.output()].shape ||
      constant.elements() != static_cast<size_t>(constant.channels())) {
    return std::nullopt;
  }
  Affine affine;
  for (int channel = 0; channel < variable.channels(); ++channel) {
    const double value = RealAt(constant, constant.data, channel % constant.channels());
    const auto of = [&](double x) { return first ? (*binary)(value, x) : (*binary)(x, value); };
    affine.scales.push_back(scales ? of(1) : first && function == Function::kSubtract ? -1 : 1);
    affine.offsets.push_back(adds ? of(0) : 0);
  }
  return affine;
}

std::optional<Convolution> AffineConvolution(Graph& graph, TensorId input, const Affine& affine) {
  const Tensor source = graph.tensors[input].Like();
  Tensor ones{source.name + "/scale", DataType::kFloat32, {1, 1, 1, source.channels()}};
  if (source.quantised()) {
    const bool offsets = !std::ranges::all_of(affine.offsets, std::logical_not());
    ones.type = DataType::kInt8;
    ones.quantization = {{offsets ? 1.0f / 127 : 1}, {0}};
  }
  ones.data = Generate(ones, [](size_t) { return 1.0; });
  Convolution conv{.weights = graph.Add(std::move(ones)), .depthwise = true};
  if (!FoldAffine(graph, input, conv, affine)) return std::nullopt;
  return conv;
}

bool FoldAffine(Graph& graph, TensorId input, Convolution& conv, const Affine& affine) {
  const Tensor& old = graph.tensors[conv.weights];
  const size_t channels = affine.scales.size(), count = old.elements();
  const bool quantised = old.quantised();
  Tensor weights = old;
  if (quantised) weights.quantization = {};
  const std::vector<double> biases = conv.RealBiases(graph.tensors, input);
  for (size_t channel = 0; channel < channels; ++channel) {
    const double scale = affine.scales[channel];
    if (!std::isfinite(scale)) return false;
    if (!quantised) continue;
    const size_t first = conv.depthwise ? channel : channel * (count / channels);
    const size_t step = conv.depthwise ? channels : 1, end = first + count / channels * step;

    // The scale's size goes into the weights' scale, and its sign into the weights.
    const int sign = (scale > 0) - (scale < 0);
    const int zero_point = old.quantization.zero_point(channel);
    const float unit = old.quantization.scale(channel) * (sign == 0 ? 1 : std::abs(scale));
    if (!std::isnormal(unit)) return false;
    for (size_t i = first; i < end; i += step) {
      const int weight = zero_point + sign * (IntegerAt(old.type, old.data, i) - zero_point);
      if (weight < RangeOf(old.type).min || weight > RangeOf(old.type).max) return false;
      weights.data.Edit()[i] = weight;
    }
    weights.quantization.scales.push_back(unit);
    weights.quantization.zero_points.push_back(zero_point);
  }
  if (!quantised) weights.data = ScaledWeights(old, conv.depthwise, affine.scales);
  Tensor bias{old.name + "/bias", DataType::kFloat32, {static_cast<int>(channels)}};
  bias.data = Generate(bias, [&](size_t channel) {
    return (conv.bias ? biases[channel] * affine.scales[channel] : 0) + affine.offsets[channel];
  });
  conv.weights = graph.Add(std::move(weights));
  conv.bias = graph.Add(std::move(bias));
  return true;
}

bool RoundBias(Graph& graph, Operator& op) {
  auto& conv = op.kind.Get<Convolution>();
  const Tensor& output = graph.tensors[op.output()];
  if (!conv.bias || !IsFloat(graph.tensors[*conv.bias].type)) return true;
  if (!graph.tensors[conv.weights].quantised() || !IsEightBit(output.type)) return false;
  std::vector<int32_t> sums;
  for (const double bias : conv.RealBiases(graph.tensors, op.inputs[0])) {
    const double unit = conv.SumUnit(graph.tensors, op.inputs[0], sums.size());
    const double sum = std::round(bias / unit);
    if (!(std::abs(sum) < 0x1p30 &&
          std::abs(sum * unit - bias) < 0.05 * output.quantization.scale())) {
      return false;
    }
    sums.push_back(sum);
  }
  const Tensor& old = graph.tensors[*conv.bias];
  conv.bias = graph.Add({old.name, DataType::kInt32, old.shape, {}, ToBytes(sums)});
  return true;
}

}  // namespace rocket
