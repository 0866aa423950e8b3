// SPDX-License-Identifier: MIT
#include "userspace/passes/stages.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "userspace/ir/affine.h"

namespace rocket {

void StageCutter::Start(const Graph& graph) {
  if (std::exchange(started_, true)) return;
  for (const TensorId id : graph.inputs) slots_.emplace(id, slots_.size());
}

std::vector<bool> StageCutter::OperatorsFor(const Graph& graph,
                                            std::span<const TensorId> wanted) const {
  std::vector<bool> needed(graph.tensors.size()), chosen(graph.operators.size());
  for (const TensorId id : wanted) needed[id] = !slots_.contains(id);
  for (size_t i = chosen.size(); i-- > 0;) {
    const Operator& op = graph.operators[i];
    if (std::ranges::none_of(op.outputs, [&](TensorId id) -> bool { return needed[id]; })) continue;
    chosen[i] = true;
    for (const TensorId id : op.inputs) needed[id] = !slots_.contains(id);
  }
  return chosen;
}

StageCutter::Cut StageCutter::Extract(const Graph& graph, const std::vector<bool>& chosen,
                                      std::span<const TensorId> outputs) const {
  Cut cut;
  std::vector<TensorId> own_ids(graph.tensors.size(), -1);
  const auto read = [&](TensorId id) {
    if (own_ids[id] >= 0) return own_ids[id];
    own_ids[id] = cut.graph.Add(graph.tensors[id]);
    if (!graph.tensors[id].constant()) {
      cut.graph.inputs.push_back(own_ids[id]);
      cut.sources.push_back(slots_.at(id));
    }
    return own_ids[id];
  };
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (!chosen[i]) continue;
    Operator& op = cut.graph.operators.emplace_back(graph.operators[i]);
    for (TensorId& id : op.inputs) id = read(id);
    for (TensorId& id : op.outputs) id = own_ids[id] = cut.graph.Add(graph.tensors[id]);
    if (auto* conv = op.kind.As<Convolution>()) {
      conv->weights = read(conv->weights);
      if (conv->bias) conv->bias = read(*conv->bias);
      RoundBias(cut.graph, op);
    }
  }
  cut.graph.outputs = Transformed(outputs, read);
  return cut;
}

StageCutter::Cut StageCutter::Next(const Graph& so_far, TensorId asked,
                                   std::span<const TensorId> live) {
  Start(so_far);
  const std::vector<bool> chosen = OperatorsFor(so_far, {&asked, 1});
  std::vector<bool> wanted(so_far.tensors.size());
  for (const TensorId id : live) wanted.at(id) = true;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Operator& op = so_far.operators[i];
    for (const TensorId id : op.inputs) wanted[id] = wanted[id] || !chosen[i];
    // A count comes with what it counts. Random values would differ if they were computed again.
    if (chosen[i] && (std::ranges::count(op.outputs, asked) > 0 || op.traits().random)) {
      for (const TensorId id : op.outputs) wanted[id] = true;
    }
  }
  std::vector<TensorId> outputs;
  for (size_t i = 0; i < chosen.size(); ++i) {
    for (const TensorId id : so_far.operators[i].outputs) {
      if (chosen[i] && wanted[id] && !slots_.contains(id) && !so_far.tensors[id].empty())
        outputs.push_back(id);
    }
  }
  Cut cut = Extract(so_far, chosen, outputs);
  for (const TensorId id : outputs) slots_.emplace(id, slots_.size());
  cut.answer = slots_.at(asked);
  return cut;
}

StageCutter::Cut StageCutter::Last(Graph whole) {
  if (started_) return Extract(whole, OperatorsFor(whole, whole.outputs), whole.outputs);
  std::vector<size_t> sources(whole.inputs.size());
  std::iota(sources.begin(), sources.end(), 0);
  return {std::move(whole), std::move(sources)};
}

}  // namespace rocket
