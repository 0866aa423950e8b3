// SPDX-License-Identifier: MIT
// ONNX models take and give planes of channels, where a Graph has pixels. The host can turn one
// into the other as it packs or unpacks a float tensor, which saves it a pass over the data.
#include <map>
#include <numeric>

#include "userspace/npu/compilation.h"

namespace rocket::npu {
namespace {

// Tells whether the node moves the channels from the second axis to the last, or else back.
bool MovesChannels(const Node& node, std::span<const Tensor> tensors, bool to_last) {
  const auto* transpose = node.cpu ? node.cpu->op.As<Transpose>() : nullptr;
  if (transpose == nullptr || transpose->order.size() < 3) return false;
  std::vector<int> order(transpose->order.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, to_last ? order.begin() + 2 : order.end() - 1, order.end());
  return order == transpose->order && tensors[node.inputs[0]].type == DataType::kFloat32 &&
         tensors[node.output()].type == DataType::kFloat32;
}

}  // namespace

void FuseTransposes(Compilation& compilation) {
  const std::vector<Tensor>& tensors = compilation.partition.tensors;
  std::vector<int> host_reads(tensors.size());
  std::map<TensorId, PackStep*> packs;
  std::map<TensorId, UnpackStep*> unpacks;
  for (const TensorId id : compilation.graph.outputs) ++host_reads[id];
  for (Event& event : compilation.events) {
    if (auto* pack = std::get_if<PackStep>(&event)) {
      ++host_reads[pack->source()];
      packs[pack->source()] = pack;
    } else if (auto* unpack = std::get_if<UnpackStep>(&event)) {
      unpacks[unpack->tensor] = unpack;
    } else if (const Node* node = std::get<const Node*>(event); !node->uses_cubes()) {
      for (const TensorId id : node->inputs) ++host_reads[id];
    }
  }

  const auto fuse = [&](const Node& node) -> const char* {
    const TensorId input = node.inputs[0], output = node.output();
    if (MovesChannels(node, tensors, true) && host_reads[output] == 1 && packs.contains(output)) {
      packs[output]->gathering = {.source = input, .planar = true};
      return "as the host packs its result";
    }
    if (MovesChannels(node, tensors, false) && host_reads[input] == 1 && unpacks.contains(input)) {
      unpacks[input]->planar = output;
      return "as the host unpacks its input";
    }
    return nullptr;
  };
  std::vector<bool> fused(compilation.events.size());
  for (size_t i = 0; i < fused.size(); ++i) {
    const auto* const* node = std::get_if<const Node*>(&compilation.events[i]);
    const char* const route = node != nullptr ? fuse(**node) : nullptr;
    if (route == nullptr) continue;
    fused[i] = true;
    Placement& placement = compilation.program.placements[(*node)->op];
    placement.route = route;
    placement.folded = true;
  }
  std::vector<Event> kept;
  for (size_t i = 0; i < fused.size(); ++i) {
    if (!fused[i]) kept.push_back(compilation.events[i]);
  }
  compilation.events = std::move(kept);
}

}  // namespace rocket::npu
