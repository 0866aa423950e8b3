// SPDX-License-Identifier: MIT
#include "userspace/npu/layer_fusion.h"

#include "userspace/passes/rewrites.h"

namespace rocket::npu {
namespace {

// So that compiling stays linear. A convolution that lies further back keeps its own tasks.
constexpr size_t kReach = 64;

}  // namespace

Absorber::Absorber(const Graph& graph, std::span<const std::optional<Operator>> operators,
                   const CompileOptions& options, Work& work)
    : graph_(graph), options_(options), work_(work), readers_(graph.tensors.size()) {
  for (const TensorId id : graph.outputs) ++readers_[id];
  for (const std::optional<Operator>& op : operators) {
    if (!op) continue;
    for (const TensorId id : op->inputs) ++readers_[id];
  }
}

std::optional<size_t> Absorber::SoleWriter(TensorId id) const {
  const std::vector<Node>& nodes = work_.nodes;
  for (size_t i = nodes.size(); readers_[id] == 1 && i-- > 0 && i + kReach > nodes.size();) {
    if (nodes[i].output != id) continue;
    // A folded operator is scored through its exact result, which only a convolution is sure of.
    if (nodes[i].plan && graph_.operators[nodes[i].op].As<Convolution>()) return i;
  }
  return std::nullopt;
}

size_t Absorber::Redirect(size_t index, std::optional<TensorId> other, TensorId output) {
  Node node = std::move(work_.nodes[index]);
  work_.nodes.erase(work_.nodes.begin() + index);
  if (other) node.inputs.push_back(*other);
  work_.Run(std::move(node.plan), node.inputs, output);
  work_.homes[output].spills = work_.homes[node.output].spills;
  return node.op;
}

Absorber::Outcome Absorber::Try(const Operator& op) {
  if (!options_.tuned || !options_.dpu_arithmetic) return {};
  const Tensor& output = graph_.tensors[op.output()];
  if (const auto* lookup = op.As<Lookup>()) {
    const std::optional<size_t> node = SoleWriter(op.inputs[0]);
    // Where every layer is to be checked, the two stay apart.
    const bool applies = options_.reuse_memory;
    if (!node || ChangesNothing(*lookup, graph_.tensors[op.inputs[0]], output) ||
        !work_.nodes[*node].plan->TakeTable(*lookup, output, applies)) {
      return {};
    }
    return applies ? Outcome{Redirect(*node, {}, op.output())} : Outcome{.exact = true};
  }
  const auto* sum = op.As<Binary>();
  for (int side = 0; sum != nullptr && sum->function == Binary::Function::kAdd && side < 2;
       ++side) {
    const TensorId own = op.inputs[side], other = op.inputs[1 - side];
    const std::optional<size_t> node = SoleWriter(own);
    if (node && !graph_.tensors[other].constant() && graph_.tensors[own].shape == output.shape &&
        graph_.tensors[other].shape == output.shape &&
        work_.nodes[*node].plan->TakeSum(sum->activation, graph_.tensors[other], output)) {
      return {Redirect(*node, other, op.output())};
    }
  }
  return {};
}

}  // namespace rocket::npu
