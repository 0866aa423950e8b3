// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/observe.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "userspace/cpu/operators.h"

namespace rocket::calibration {
namespace {

void Record(const Tensor& tensor, ByteView data, Observed& seen) {
  if (tensor.type != DataType::kFloat32) return;
  const size_t channels = tensor.channels();
  seen.channels.resize(channels);
  seen.sums.resize(channels);
  std::vector<double> sums(channels);
  for (size_t at = 0; at < data.size(); ++seen.count) {
    for (size_t channel = 0; channel < channels; ++channel, at += 4) {
      const auto value = Load<float>(data, at);
      Interval& interval = seen.channels[channel];
      interval = interval.With({value, value});
      seen.histogram.Add(value);
      sums[channel] += value;
      seen.squares += double{value} * value;
    }
  }
  for (size_t channel = 0; channel < channels; ++channel) {
    seen.all = seen.all.With(seen.channels[channel]);
    seen.sums[channel] += sums[channel];
    seen.finite &= std::isfinite(seen.sums[channel]);
    sums[channel] /= 1.0 * tensor.elements() / channels;
  }
  if (seen.sample_means.size() < kMostSampleMeans) seen.sample_means.push_back(std::move(sums));
}

void RecordRows(const Norm& norm, const Tensor& tensor, ByteView data, Observed& seen) {
  std::vector<double> row(tensor.channels());
  for (size_t first = 0, count = tensor.elements(); first < count; first += row.size()) {
    double mean = 0, squares = 0, distance = 0;
    for (size_t i = 0; i < row.size(); ++i) mean += row[i] = RealAt(tensor, data, first + i);
    mean = norm.centred ? mean / row.size() : 0;
    for (const double value : row) {
      squares += (value - mean) * (value - mean);
      distance = std::max(distance, std::abs(value - mean));
    }
    const auto deviation = static_cast<float>(std::sqrt(squares / row.size()));
    // A constant row gives beta, whatever it is scaled by.
    if (!(deviation > 1e-6 * std::abs(mean) && distance < 1e18)) continue;
    const Norm::Spread old = seen.spread.value_or(Norm::Spread{deviation});
    seen.spread = {std::min(old.min_deviation, deviation), std::max(old.max_deviation, deviation),
                   std::max<float>(old.max_distance, distance)};
  }
}

// The tensors ahead of every convolution must hold any image, however the samples look.
void CoverExtremes(const Graph& graph, const std::vector<Sample>& extremes,
                   std::vector<Observed>& seen) {
  const std::vector<bool> behind = BehindLayers(graph);
  Graph ahead{graph.tensors, graph.operators, graph.inputs};
  std::erase_if(ahead.operators, [&](const Operator& op) { return behind[op.output()]; });
  for (const Sample& sample : extremes) {
    Evaluate(ahead, sample, [&](TensorId id, ByteView data) {
      Observed extreme;
      Record(graph.tensors[id], data, extreme);
      if (extreme.finite) seen[id].all = seen[id].all.With(extreme.all);
    });
  }
}

}  // namespace

bool IsFloatConvolution(const Graph& graph, const Operator& op) {
  const auto* conv = op.As<Convolution>();
  return conv != nullptr && graph.tensors[conv->weights].type == DataType::kFloat32 &&
         graph.tensors[op.output()].type == DataType::kFloat32;
}

std::vector<bool> BehindLayers(const Graph& graph) {
  std::vector<bool> behind(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    const bool depends = std::ranges::any_of(op.inputs, [&](TensorId id) { return behind[id]; });
    for (const TensorId id : op.outputs) behind[id] = depends || op.As<Convolution>();
  }
  return behind;
}

std::vector<bool> AheadOfLayers(const Graph& graph) {
  std::vector<bool> ahead(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    if (!ahead[op->output()] && !IsFloatConvolution(graph, *op)) continue;
    for (const TensorId id : op->inputs) ahead[id] = true;
  }
  return ahead;
}

void Evaluate(const Graph& graph, const Sample& sample,
              const std::function<void(TensorId, ByteView)>& visit) {
  RunGraph(graph, std::vector<ByteView>(sample.begin(), sample.end()), cpu::Evaluate, visit);
}

std::vector<Observed> Observe(const Graph& graph, const SampleSets& samples,
                              const Progress& progress) {
  std::multimap<TensorId, const Operator*> norms;  // Their inputs are the keys.
  for (const Operator& op : graph.operators) {
    if (op.As<Norm>()) norms.emplace(op.inputs[0], &op);
  }
  std::vector<Observed> seen(graph.tensors.size());
  const size_t total = samples.fitting.count * (graph.inputs.size() + graph.operators.size());
  size_t done = 0;
  const auto record = [&](TensorId id, ByteView data) {
    Record(graph.tensors[id], data, seen[id]);
    for (auto [norm, end] = norms.equal_range(id); norm != end; ++norm)
      RecordRows(*norm->second->As<Norm>(), graph.tensors[id], data, seen[norm->second->output()]);
    if (progress) progress(++done, total);
  };
  for (size_t sample = 0; sample < samples.fitting.count; ++sample)
    Evaluate(graph, samples.fitting.get(sample), record);
  CoverExtremes(graph, samples.extremes, seen);
  for (Observed& one : seen) one.range = one.all;
  return seen;
}

}  // namespace rocket::calibration
