// SPDX-License-Identifier: MIT
#include "userspace/calibration/quantise.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/calibration/encodings.h"
#include "userspace/graph/validate.h"

namespace rocket {
namespace {

using calibration::Observed;

// A channel whose weights are smaller still gains nothing from finer steps, as the output has one
// scale.
constexpr double kMostScaleSpread = 256;

// Gives `conv` new constants: symmetric weights with a scale for each channel, and a bias that
// takes up the mean of their rounding errors.
void QuantiseWeights(Graph& graph, Convolution& conv, float input_scale, const Observed& input) {
  const Tensor& real = graph.tensors[conv.weights];
  const size_t channels = real.shape[conv.depthwise ? 3 : 0], count = real.elements();
  const size_t depth = real.channels(), each = count / channels, inputs = input.sums.size();
  const auto channel_of = [&](size_t i) { return conv.depthwise ? i % channels : i / each; };
  std::vector<double> largest(channels), biases(channels);
  for (size_t i = 0; i < count; ++i) {
    double& most = largest[channel_of(i)];
    most = std::max<double>(most, std::abs(Load<float>(real.data, 4 * i)));
  }
  const double floor = std::max(std::ranges::max(largest) / kMostScaleSpread, 1e-12);
  Tensor weights{real.name, DataType::kInt8, real.shape, {{}, {0}}, Bytes(count)};
  for (size_t channel = 0; channel < channels; ++channel) {
    if (conv.bias) biases[channel] = Load<float>(graph.tensors[*conv.bias].data, 4 * channel);
    weights.quantization.scales.push_back(std::max(
        std::max(largest[channel], floor) / 127, std::abs(biases[channel]) / input_scale / 0x1p28));
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t channel = channel_of(i);
    const double value = Load<float>(real.data, 4 * i),
                 scale = weights.quantization.scales[channel];
    const int level = std::lround(value / scale);
    weights.data[i] = level;
    const size_t source = conv.depthwise ? channel / (channels / inputs)
                                         : channel / (channels / conv.groups) * depth + i % depth;
    biases[channel] += (value - level * scale) * input.sums[source] / input.count;
  }
  Tensor bias{
      real.name + "/bias", DataType::kInt32, {static_cast<int>(channels)}, {}, Bytes(4 * channels)};
  for (size_t channel = 0; channel < channels; ++channel) {
    StoreReal(bias, bias.data, channel,
              std::round(biases[channel] / input_scale / weights.quantization.scales[channel]));
  }
  conv.weights = graph.Add(std::move(weights));
  conv.bias = graph.Add(std::move(bias));
}

// The tensor `id` in another type. Each is converted once.
TensorId Twin(Graph& graph, std::map<TensorId, TensorId>& twins, TensorId id, DataType type,
              const Quantization& quantization) {
  const Tensor source = graph.tensors[id].Like();
  if (source.type == type) return id;
  const auto [twin, added] = twins.try_emplace(id);
  if (added)
    twin->second = graph.Apply(Convert{}, id, {source.name, type, source.shape, quantization});
  return twin->second;
}

}  // namespace

bool NeedsCalibration(const Graph& graph) {
  return std::ranges::any_of(graph.operators, [&](const Operator& op) {
    return calibration::IsFloatConvolution(graph, op) ||
           (op.As<Norm>() && graph.tensors[op.inputs[0]].quantised());
  });
}

Graph Quantise(Graph graph, const Samples& samples, const Progress& progress) {
  Require(samples.count > 0, "calibration needs at least one sample");
  if (!NeedsCalibration(graph)) return graph;
  const std::vector<Observed> seen = calibration::Observe(graph, samples, progress);
  const auto ranges = calibration::ChooseRanges(graph, seen);
  for (size_t id = 0; id < ranges.size(); ++id) {
    const auto& range = ranges[id];
    if (!range) continue;
    graph.tensors[id].type = DataType::kInt8;
    graph.tensors[id].quantization = calibration::Covering(*range);
  }

  std::map<TensorId, TensorId> twins;
  const auto in_float = [&](TensorId id) {
    return ranges[id] ? Twin(graph, twins, id, DataType::kFloat32, {}) : id;
  };
  for (Operator& op : std::exchange(graph.operators, {})) {
    const TensorId input = op.inputs[0];
    if (auto* norm = std::get_if<Norm>(&op.kind)) norm->spread = seen[op.output].spread;
    auto* conv = std::get_if<Convolution>(&op.kind);
    const bool float_weights =
        conv != nullptr && graph.tensors[conv->weights].type == DataType::kFloat32;
    if (ranges[op.output] && (float_weights || calibration::OnlyMoves(op)) &&
        graph.tensors[input].type == DataType::kFloat32) {
      op.inputs[0] =
          Twin(graph, twins, input, DataType::kInt8, calibration::Covering(seen[input].all));
    }
    if (ranges[op.output] && float_weights) {
      QuantiseWeights(graph, *conv, graph.tensors[op.inputs[0]].quantization.scale(), seen[input]);
    } else if (float_weights || op.As<Cast>()) {
      op.inputs[0] = in_float(input);
    }
    graph.operators.push_back(std::move(op));
  }
  for (TensorId& id : graph.outputs) id = in_float(id);
  Prune(graph);
  Validate(graph);
  return graph;
}

}  // namespace rocket
