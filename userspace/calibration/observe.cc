// SPDX-License-Identifier: MIT
#include "userspace/calibration/observe.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/cpu/operators.h"

namespace rocket::calibration {
namespace {

void Record(const Tensor& tensor, ByteView data, Observed& seen) {
  if (tensor.type != DataType::kFloat32) return;
  const size_t channels = tensor.channels();
  seen.channels.resize(channels);
  seen.sums.resize(channels);
  for (size_t at = 0; at < data.size(); ++seen.count) {
    for (size_t channel = 0; channel < channels; ++channel, at += 4) {
      const auto value = Load<float>(data, at);
      Interval& interval = seen.channels[channel];
      interval = {std::min(interval.least, value), std::max(interval.most, value)};
      seen.sums[channel] += value;
    }
  }
  for (size_t channel = 0; channel < channels; ++channel) {
    const Interval& interval = seen.channels[channel];
    seen.all = {std::min(seen.all.least, interval.least), std::max(seen.all.most, interval.most)};
    seen.finite &= std::isfinite(seen.sums[channel]);
  }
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
    seen.spread = {std::min(old.least_deviation, deviation),
                   std::max(old.most_deviation, deviation),
                   std::max<float>(old.most_distance, distance)};
  }
}

}  // namespace

std::vector<Observed> Observe(const Graph& graph, const Samples& samples,
                              const Progress& progress) {
  const size_t steps = graph.operators.size();
  std::vector<size_t> last_reader(graph.tensors.size());
  for (size_t i = 0; i < steps; ++i) {
    for (const TensorId id : graph.operators[i].inputs) last_reader[id] = i;
  }
  std::vector<Observed> seen(graph.tensors.size());
  for (size_t sample = 0; sample < samples.count; ++sample) {
    std::vector<Bytes> values(graph.tensors.size()), inputs = samples.get(sample);
    Require(inputs.size() == graph.inputs.size(), "sample {} has {} input(s), not {}", sample,
            inputs.size(), graph.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorId id = graph.inputs[i];
      const Tensor& tensor = graph.tensors[id];
      Require(inputs[i].size() == tensor.bytes(), "sample {} has {} bytes for '{}', not {}", sample,
              inputs[i].size(), tensor.name, tensor.bytes());
      Record(tensor, values[id] = std::move(inputs[i]), seen[id]);
      Require(seen[id].finite, "sample {} holds a value that is not a finite number", sample);
    }
    for (size_t i = 0; i < steps; ++i) {
      const Operator& op = graph.operators[i];
      std::vector<ByteView> operands;
      operands.reserve(op.inputs.size());
      for (const TensorId id : op.inputs) {
        operands.emplace_back(graph.tensors[id].constant() ? graph.tensors[id].data : values[id]);
      }
      values[op.output].resize(graph.tensors[op.output].bytes());
      cpu::Run(graph.tensors, op, operands, values[op.output]);
      Record(graph.tensors[op.output], values[op.output], seen[op.output]);
      if (const auto* norm = op.As<Norm>())
        RecordRows(*norm, graph.tensors[op.inputs[0]], operands[0], seen[op.output]);
      for (const TensorId id : op.inputs) {
        if (last_reader[id] == i) values[id] = Bytes();
      }
      if (progress) progress(sample * steps + i + 1, samples.count * steps);
    }
  }
  return seen;
}

}  // namespace rocket::calibration
