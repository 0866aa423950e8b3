// SPDX-License-Identifier: MIT
#include "userspace/npu/layer_fusion.h"

#include <algorithm>

#include "userspace/ir/affine.h"
#include "userspace/npu/lowering.h"
#include "userspace/passes/rewrites.h"

namespace rocket::npu {
namespace {

// A convolution that lies more operators back is not fused, so that compiling takes linear time. A
// count of nodes would depend on which others were fused, and so would the results.
constexpr size_t kLookBack = 64;

}  // namespace

LayerFuser::LayerFuser(const Graph& graph, const CompileOptions& options, Partition& partition)
    : graph_(graph),
      options_(options),
      partition_(partition),
      readers_(CountReaders(graph)),
      convolved_(graph.tensors.size()) {
  for (const Operator& op : graph.operators)
    convolved_[op.output()] = op.As<Convolution>() != nullptr;
}

// Returns the node of the convolution that computes `id`, if it can be fused with its reader.
std::optional<size_t> LayerFuser::ConvolutionOf(TensorId id) const {
  // A fused operator is scored through its exact result, which only a convolution is sure of.
  return convolved_[id] ? OnlyNodeOf(id) : std::nullopt;
}

// Returns the node that does all the work of the operator that computes `id`, if `id` has only one
// reader.
std::optional<size_t> LayerFuser::OnlyNodeOf(TensorId id) const {
  const std::vector<Node>& nodes = partition_.nodes;
  if (!HasOneReader(id)) return std::nullopt;
  for (size_t i = nodes.size(); i-- > 0 && nodes[i].op + kLookBack > partition_.op;) {
    if (nodes[i].output() == id && nodes[i].npu && (i == 0 || nodes[i - 1].op != nodes[i].op))
      return i;
  }
  return std::nullopt;
}

// Makes the node write `output` instead, and moves it to the end. It returns its old operator.
size_t LayerFuser::Redirect(size_t index, std::optional<TensorId> other, TensorId output) {
  Node node = std::move(partition_.nodes[index]);
  partition_.nodes.erase(partition_.nodes.begin() + index);
  if (other) node.inputs.push_back(*other);
  partition_.Add(std::move(node.npu), node.inputs, output);
  partition_.cubes[output].overruns = partition_.cubes[node.output()].overruns;
  return node.op;
}

LayerFuser::Outcome LayerFuser::TryToFuse(const Operator& op) {
  const Tensor& output = graph_.tensors[op.output()];
  // Where every layer is to be checked, those that are fused through a rounded result stay apart.
  const bool apply = options_.reuse_memory;
  if (const auto* lookup = op.As<Lookup>()) {
    const std::optional<size_t> node = ConvolutionOf(op.inputs[0]);
    if (!node || ChangesNothing(*lookup, graph_.tensors[op.inputs[0]], output) ||
        !partition_.nodes[*node].npu->FuseTable(*lookup, output, apply)) {
      return {};
    }
    return apply ? Outcome{Redirect(*node, {}, op.output())} : Outcome{.exact = true};
  }
  const auto* sum = op.As<Binary>();
  if (sum == nullptr || sum->function != Binary::Function::kAdd) return {};
  for (const bool rounded : {false, true}) {
    for (int side = 0; side < 2; ++side) {
      const TensorId own = op.inputs[side], other = op.inputs[1 - side];
      const Tensor& addend = graph_.tensors[other];
      const std::optional<size_t> node = ConvolutionOf(own);
      if (!node || addend.constant() || graph_.tensors[own].shape != output.shape ||
          addend.shape != output.shape) {
        continue;
      }
      NpuOperator& layer = *partition_.nodes[*node].npu;
      if (rounded ? layer.FuseRoundedAdd(*sum, addend, output, apply)
                  : layer.FuseAdd(sum->activation, addend, output)) {
        return apply || !rounded ? Outcome{Redirect(*node, other, op.output())}
                                 : Outcome{.exact = true};
      }
    }
  }
  return {};
}

std::optional<size_t> LayerFuser::TryToFuseHalves(const Operator& op) {
  const auto fuse = [&](TensorId own, const HalfStage& stage, std::optional<TensorId> other) {
    const std::optional<size_t> node = OnlyNodeOf(own);
    return node && partition_.nodes[*node].npu->FuseStage(stage)
               ? std::optional(Redirect(*node, other, op.output()))
               : std::nullopt;
  };
  if (const std::optional<HalfStage> stage = StageOf(graph_, op))
    return fuse(op.inputs[0], *stage, std::nullopt);
  const auto* sum = op.As<Binary>();
  const auto whole = [&](TensorId id) {
    return OperandOf(graph_.tensors[id], graph_.tensors[op.output()]) == Operand::kWhole;
  };
  if (sum == nullptr || sum->function != Binary::Function::kAdd || AffineOf(graph_.tensors, op) ||
      !std::ranges::all_of(op.inputs, whole)) {
    return std::nullopt;
  }
  const HalfStage add{.adds = true, .last_clamp = Bounds::Of(sum->activation)};
  const std::optional<size_t> second = fuse(op.inputs[1], add, op.inputs[0]);
  return second ? second : fuse(op.inputs[0], add, op.inputs[1]);
}

}  // namespace rocket::npu
