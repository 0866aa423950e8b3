// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/rewrite.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "userspace/passes/calibration/weight_channels.h"

namespace rocket::calibration {
namespace {

// A channel whose weights are smaller still gains nothing from finer steps, as the output has one
// scale.
constexpr double kMostScaleSpread = 256;

Quantization Covering(const Interval& interval) {
  const float scale = interval.width() > 1e-20 ? interval.width() / 255 : 1.0 / 255;
  return {{scale}, {std::clamp<int>(std::lround(-interval.least / scale) - 128, -128, 127)}};
}

// Gives `conv` new constants in `graph`: symmetric weights with a scale for each channel, and a
// bias that takes up the mean of their rounding errors.
void QuantiseWeights(const Graph& original, Graph& graph, Convolution& conv, float input_scale,
                     const Observed& input) {
  const Tensor& real = original.tensors[conv.weights];
  const WeightChannels connects(conv, real, input.sums.size());
  const size_t channels = connects.outputs(), count = real.elements();
  std::vector<double> largest(channels), biases(channels);
  for (size_t i = 0; i < count; ++i) {
    double& most = largest[connects.Output(i)];
    most = std::max<double>(most, std::abs(Load<float>(real.data, 4 * i)));
  }
  const double floor = std::max(std::ranges::max(largest) / kMostScaleSpread, 1e-12);
  Tensor weights{real.name, DataType::kInt8, real.shape, {{}, {0}}, Bytes(count)};
  for (size_t channel = 0; channel < channels; ++channel) {
    if (conv.bias) biases[channel] = Load<float>(original.tensors[*conv.bias].data, 4 * channel);
    weights.quantization.scales.push_back(std::max(
        std::max(largest[channel], floor) / 127, std::abs(biases[channel]) / input_scale / 0x1p28));
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t channel = connects.Output(i);
    const double value = Load<float>(real.data, 4 * i),
                 scale = weights.quantization.scales[channel];
    const int level = std::lround(value / scale);
    weights.data.Edit()[i] = level;
    biases[channel] += (value - level * scale) * input.sums[connects.Input(i)] / input.count;
  }
  Tensor bias{real.name + "/bias", DataType::kInt32, {static_cast<int>(channels)}};
  bias.data = Generate(bias, [&](size_t channel) {
    return std::round(biases[channel] / input_scale / weights.quantization.scales[channel]);
  });
  conv.weights = graph.Add(std::move(weights));
  conv.bias = graph.Add(std::move(bias));
}

// Returns the tensor `id` in another type. Each is converted once.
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

Graph Rewrite(const Graph& original, const std::vector<Observed>& seen,
              const TensorRanges& ranges) {
  // Constants are copied last, and only those that are still read.
  Graph graph{.inputs = original.inputs, .outputs = original.outputs};
  for (const Tensor& tensor : original.tensors) {
    const auto range = tensor.constant() ? std::nullopt : ranges[graph.tensors.size()];
    graph.Add(range ? Tensor{tensor.name, DataType::kInt8, tensor.shape, Covering(*range)}
                    : tensor.Like());
  }
  const std::vector<TensorId> formulas =
      ElementwiseSources(original, [](const Tensor&) { return true; });
  std::map<TensorId, TensorId> twins;
  const auto in_float = [&](TensorId id) {
    return ranges[id] ? Twin(graph, twins, id, DataType::kFloat32, {}) : id;
  };
  for (Operator op : original.operators) {
    const TensorId input = op.inputs[0];
    if (auto* norm = op.kind.As<Norm>()) norm->spread = seen[op.output()].spread;
    for (TensorId& id : op.inputs) {
      if (ranges[op.output()] && formulas[op.output()] < 0 && !original.tensors[id].constant() &&
          graph.tensors[id].type == DataType::kFloat32) {
        id = Twin(graph, twins, id, DataType::kInt8, Covering(seen[id].range));
      }
    }
    auto* conv = op.kind.As<Convolution>();
    if (conv != nullptr && ranges[op.output()]) {
      QuantiseWeights(original, graph, *conv, graph.tensors[op.inputs[0]].quantization.scale(),
                      seen[input]);
    } else if (conv != nullptr || op.As<Cast>() || !Subgraphs(op).empty()) {
      for (TensorId& id : op.inputs) id = in_float(id);
    }
    graph.operators.push_back(std::move(op));
  }
  for (TensorId& id : graph.outputs) id = in_float(id);
  const auto keep = [&](TensorId id) {
    if (id < std::ssize(original.tensors) && !graph.tensors[id].constant())
      graph.tensors[id].data = original.tensors[id].data;
  };
  for (const Operator& op : graph.operators) std::ranges::for_each(TensorsRead(op), keep);
  std::ranges::for_each(graph.outputs, keep);
  Prune(graph);
  return graph;
}

}  // namespace rocket::calibration
