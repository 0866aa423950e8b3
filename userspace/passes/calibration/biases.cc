// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/biases.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "userspace/cpu/operators.h"
#include "userspace/passes/calibration/weight_channels.h"
#include "userspace/passes/rewrites.h"

namespace rocket::calibration {
namespace {

// With fewer samples, a lasting error cannot be told from chance.
constexpr size_t kLeastBiasSamples = 3;

std::vector<double> ChannelMeans(const Tensor& tensor, ByteView data) {
  std::vector<double> means(tensor.channels());
  for (size_t at = 0; at < data.size();) {
    for (double& sum : means) sum += IntegerAt(tensor.type, data, at++);
  }
  for (double& mean : means) {
    mean = (mean * means.size() / data.size() - tensor.quantization.zero_point()) *
           tensor.quantization.scale();
  }
  return means;
}

// Returns the mean of `errors`, shrunk towards zero by as much as their scatter could explain.
double LastingError(const std::vector<double>& errors) {
  double mean = 0, squares = 0;
  for (const double error : errors) mean += error / errors.size();
  for (const double error : errors) squares += (error - mean) * (error - mean);
  const double doubt = squares / (errors.size() - 1) / errors.size();
  return mean * mean > doubt ? mean - doubt / mean : 0;
}

// `lacking` has, for each sample, what each channel of the input lacks of its mean.
void CorrectBias(Graph& graph, const Operator& op,
                 const std::vector<std::vector<double>>& lacking) {
  const Convolution& conv = *op.As<Convolution>();
  const Tensor& weights = graph.tensors[conv.weights];
  Tensor& bias = graph.tensors[*conv.bias];
  const WeightChannels channels(conv, weights, lacking[0].size());
  // These are in steps of the weights.
  std::vector errors(bias.elements(), std::vector<double>(lacking.size()));
  for (size_t i = 0; i < weights.data.size(); ++i) {
    std::vector<double>& of_channel = errors[channels.Output(i)];
    const size_t input = channels.Input(i);
    for (size_t sample = 0; sample < lacking.size(); ++sample)
      of_channel[sample] += static_cast<int8_t>(weights.data[i]) * lacking[sample][input];
  }
  const double step = graph.tensors[op.inputs[0]].quantization.scale();
  bias.data = Generate(bias, [&](size_t channel) {
    return std::round(RealAt(bias, bias.data, channel) + LastingError(errors[channel]) / step);
  });
}

}  // namespace

void CorrectBiases(const Graph& original, const std::vector<Observed>& seen, const Samples& samples,
                   Graph& quantised) {
  const size_t count = std::min(samples.count, kMostSampleMeans);
  if (count < kLeastBiasSamples) return;
  std::map<TensorId, TensorId> float_inputs;  // The keys are the layers' outputs.
  for (const Operator& op : original.operators) {
    if (IsFloatConvolution(original, op) && quantised.tensors[op.output()].quantised())
      float_inputs[op.output()] = op.inputs[0];
  }
  std::vector values(count, Transformed(quantised.tensors, &Tensor::data));
  for (size_t sample = 0; sample < count; ++sample) {
    Sample inputs = samples.get(sample);
    for (size_t i = 0; i < inputs.size(); ++i)
      values[sample][quantised.inputs[i]] = std::move(inputs[i]);
  }
  // Nothing after the last layer has to run.
  Graph quick{quantised.tensors, quantised.operators, quantised.inputs};
  for (const auto& [output, input] : float_inputs) quick.outputs.push_back(output);
  KeepNeeded(quick, std::vector<bool>(quick.tensors.size()));
  Tabulate(quick);
  quick.outputs.clear();
  std::vector<int> reads_left = CountReaders(quick);
  for (const Operator& op : quick.operators) {
    if (const auto layer = float_inputs.find(op.output());
        layer != float_inputs.end() && op.As<Convolution>()) {
      std::vector<std::vector<double>> lacking = seen[layer->second].sample_means;
      for (size_t sample = 0; sample < count; ++sample) {
        const std::vector<double> means =
            ChannelMeans(quantised.tensors[op.inputs[0]], values[sample][op.inputs[0]]);
        std::ranges::transform(lacking[sample], means, lacking[sample].begin(), std::minus());
      }
      CorrectBias(quantised, op, lacking);
    }
    for (const TensorId id : op.inputs) --reads_left[id];
    for (std::vector<SharedBytes>& known : values) {
      const auto operands =
          Transformed(op.inputs, [&](TensorId id) { return ByteView(known[id]); });
      std::vector<Bytes> results = cpu::Evaluate(quantised.tensors, op, operands);
      for (size_t i = 0; i < results.size(); ++i) known[op.outputs[i]] = std::move(results[i]);
      for (const TensorId id : op.inputs) {
        if (reads_left[id] == 0) known[id] = {};
      }
    }
  }
}

}  // namespace rocket::calibration
