// SPDX-License-Identifier: MIT
#include "userspace/passes/calibration/equalise.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "userspace/passes/calibration/weight_channels.h"

namespace rocket::calibration {
namespace {

// A channel is multiplied by this power of the factor that would fill the tensor's range. The rest
// is room for inputs unlike the samples, and spares the readers' weights.
constexpr double kStrength = 0.6;
constexpr double kMostFactor = 16;

bool KeepsFactors(Activation activation) {
  return activation == Activation::kNone || activation == Activation::kRelu;
}

// Returns how many of the operator's first inputs pass a positive factor for each channel on to its
// output, provided that they have as many channels.
size_t InputsThatPassFactors(const Graph& graph, const Operator& op) {
  const int last = graph.tensors[op.inputs[0]].rank() - 1;
  if (const auto* binary = op.As<Binary>()) {
    using Function = Binary::Function;
    if (!KeepsFactors(binary->activation)) return 0;
    if (binary->function == Function::kAdd || binary->function == Function::kSubtract) return 2;
    const bool scales =
        binary->function == Function::kMultiply || binary->function == Function::kPrelu;
    return scales ? 1 : 0;
  }
  if (const auto* unary = op.As<Unary>()) {
    return unary->function == Unary::Function::kLeakyRelu ||
           (unary->function == Unary::Function::kClip && unary->a == 0 && std::isinf(unary->b));
  }
  if (const auto* pool = op.As<MaxPool>()) return KeepsFactors(pool->activation);
  if (const auto* pool = op.As<AveragePool>()) return KeepsFactors(pool->activation);
  if (const auto* reduce = op.As<Reduce>())
    return reduce->function == Reduce::Function::kMean &&
           std::ranges::count(reduce->axes, last) == 0;
  if (const auto* pad = op.As<Pad>())
    return op.inputs.size() == 1 && pad->value == 0 && last >= 0 && pad->before[last] == 0 &&
           pad->step[last] == 1;
  return op.As<Resize>() || op.As<Reshape>();
}

// Finds the sets of tensors whose channels must all get the same factors. Sets that no convolutions
// enclose are left out.
std::map<TensorId, std::vector<const Operator*>> ScalableSets(const Graph& graph) {
  // The last set holds every tensor that must stay as it is.
  const TensorId fixed = graph.tensors.size();
  std::vector<TensorId> parents(fixed + 1);
  std::iota(parents.begin(), parents.end(), 0);
  const auto root = [&](TensorId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  const auto join = [&](TensorId a, TensorId b) { parents[root(a)] = root(b); };
  for (TensorId id = 0; id < fixed; ++id) {
    if (graph.tensors[id].constant() || graph.tensors[id].type != DataType::kFloat32)
      join(id, fixed);
  }
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const TensorId id : *ports) join(id, fixed);
  }
  for (const Operator& op : graph.operators) {
    if (IsFloatConvolution(graph, op)) {
      const Activation activation = op.As<Convolution>()->activation;
      if (!KeepsFactors(activation) && activation != Activation::kRelu6) join(op.output(), fixed);
      continue;
    }
    const size_t passing = InputsThatPassFactors(graph, op);
    const bool passes =
        passing > 0 && std::ranges::all_of(std::span(op.inputs).first(passing), [&](TensorId id) {
          return graph.tensors[id].channels() == graph.tensors[op.output()].channels();
        });
    for (size_t i = 0; i < op.inputs.size(); ++i)
      join(op.inputs[i], passes && i < passing ? op.output() : fixed);
    for (const TensorId id : op.outputs) join(id, passes ? id : fixed);
  }
  std::map<TensorId, std::vector<const Operator*>> sets;
  for (const Operator& op : graph.operators) {
    if (root(op.output()) != root(fixed)) sets[root(op.output())].push_back(&op);
  }
  return sets;
}

// Adds to `squares` the square of how far each channel of a convolution can swing, going by its
// weights and the ranges of its input.
void AddSwings(const Graph& graph, const Operator& op, const Observed& input,
               std::vector<double>& squares) {
  const Convolution& conv = *op.As<Convolution>();
  const Tensor& weights = graph.tensors[conv.weights];
  if (input.channels.empty()) return;
  const WeightChannels channels(conv, weights, input.channels.size());
  squares.resize(channels.outputs());
  for (size_t i = 0; i < weights.data.size() / 4; ++i) {
    const double swing =
        Load<float>(weights.data, 4 * i) * input.channels[channels.Input(i)].width();
    squares[channels.Output(i)] += swing * swing;
  }
}

// No tensor's range grows, since each channel is held to the tensor in which it has the least room.
// Returns nothing if the samples say too little.
std::vector<double> FactorsFor(const Graph& graph, const std::vector<const Operator*>& set,
                               const std::vector<Observed>& seen) {
  std::vector<double> room, swings;
  for (const Operator* op : set) {
    const Observed& one = seen[op->output()];
    if (op->As<Convolution>()) AddSwings(graph, *op, seen[op->inputs[0]], swings);
    if (!one.finite) return {};
    if (one.count < kEnoughForChannels) continue;
    room.resize(one.channels.size(), HUGE_VAL);
    for (size_t channel = 0; channel < room.size(); ++channel) {
      const auto [least, most] = one.channels[channel];
      if (least < 0) room[channel] = std::min<double>(room[channel], one.all.least / least);
      if (most > 0) room[channel] = std::min<double>(room[channel], one.all.most / most);
    }
  }
  if (room.empty() || swings.empty()) return {};
  // A channel may be small only because the samples lack what it looks for. Its weights then show
  // that it could be as large as most others.
  std::vector<double> sorted = swings;
  std::ranges::sort(sorted);
  const double large = sorted[(sorted.size() - 1) * 9 / 10];
  for (size_t channel = 0; channel < room.size(); ++channel) {
    if (swings[channel] > 0)
      room[channel] = std::min(room[channel], std::max(std::sqrt(large / swings[channel]), 1.0));
  }
  // A channel that the samples left at zero may be of any size on other inputs.
  return Transformed(room, [](double one) {
    return std::isinf(one) ? 1 : std::min(std::pow(one, kStrength), kMostFactor);
  });
}

// Either list may be empty. The constants are new ones, since others may share the old.
void Rescale(Graph& graph, Convolution& conv, int inputs, const std::vector<double>& read,
             const std::vector<double>& written) {
  const auto scaled = [&](TensorId id, auto factor) {
    Tensor tensor = graph.tensors[id];
    Bytes& data = tensor.data.Edit();
    for (size_t i = 0; i < data.size() / 4; ++i)
      Store<float>(data, 4 * i, Load<float>(data, 4 * i) * factor(i));
    return graph.Add(std::move(tensor));
  };
  const WeightChannels channels(conv, graph.tensors[conv.weights], inputs);
  conv.weights = scaled(conv.weights, [&](size_t i) {
    return (written.empty() ? 1 : written[channels.Output(i)]) /
           (read.empty() ? 1 : read[channels.Input(i)]);
  });
  if (conv.bias && !written.empty())
    conv.bias = scaled(*conv.bias, [&](size_t i) { return written[i]; });
}

}  // namespace

std::vector<ChannelSet> FindChannelSets(const Graph& graph, const std::vector<Observed>& seen) {
  std::vector<ChannelSet> sets;
  for (const auto& [root, writers] : ScalableSets(graph)) {
    ChannelSet set{Transformed(writers, &Operator::output), FactorsFor(graph, writers, seen)};
    for (const Operator* op : writers) {
      const auto* conv = op->As<Convolution>();
      if (conv != nullptr && conv->activation == Activation::kRelu6)
        set.clamped.push_back(op->output());
    }
    if (!set.factors.empty()) sets.push_back(std::move(set));
  }
  return sets;
}

Graph Equalised(Graph graph, std::span<const ChannelSet> sets) {
  std::vector<std::vector<double>> factors(graph.tensors.size());
  for (const ChannelSet& set : sets) {
    for (const TensorId id : set.tensors) factors[id] = set.factors;
  }
  for (Operator& op : graph.operators) {
    const std::vector<double>&read = factors[op.inputs[0]], &written = factors[op.output()];
    auto* const conv = op.kind.As<Convolution>();
    if (conv != nullptr && !(read.empty() && written.empty()))
      Rescale(graph, *conv, graph.tensors[op.inputs[0]].channels(), read, written);
  }
  return graph;
}

}  // namespace rocket::calibration
