// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/provider.h"

#include <algorithm>

#include "userspace/api/onnxruntime/grouping.h"
#include "userspace/api/onnxruntime/support.h"
#include "userspace/base/text.h"
#include "userspace/base/usage.h"

namespace rocket::ort {

Provider::Provider(const Host& host, const SessionOptions* options)
    : host_(host), settings_(host, options) {
  get_name = [](const Ep*) -> const char* { return kProviderName; };
  get_capability = [](Ep* ep, const Graph* graph, GraphSupportInfo* claims) {
    auto& self = *static_cast<Provider*>(ep);
    return self.host_.Guard([&] { self.Claim(graph, claims); });
  };
  compile = [](Ep* ep, const Graph**, const Node** fused, size_t count, ComputeInfo** infos,
               Node** context_nodes) {
    auto& self = *static_cast<Provider*>(ep);
    return self.host_.Guard([&] { self.HandOver({fused, count}, infos, context_nodes); });
  };
  release_compute_infos = [](Ep*, ComputeInfo** infos, size_t count) {
    for (ComputeInfo* info : std::span(infos, count)) delete static_cast<Partition*>(info);
  };
  if (Usage* const usage = SharedUsage()) usage->sessions += !settings_.inert;
}

void Provider::Claim(const Graph* graph, GraphSupportInfo* claims) {
  if (settings_.inert) return;
  const GraphView view(host_, graph);
  const std::vector<ViewedNode>& nodes = view.nodes();
  claimed_.clear();
  const auto fuse = [&](const NodeSet& set) {
    const auto handles = Transformed(set, [&](size_t index) { return nodes[index].handle; });
    const FusionOptions options;
    host_.Call(kEpGraphSupportInfoAddNodesToFuse, claims, handles.data(), handles.size(), &options);
  };
  const auto claim = [&](const NodeSet& set) {
    const std::vector<const ViewedValue*> outputs = view.OutputsOf(set);
    Require(!outputs.empty(), "nothing reads its result");
    auto partition = std::make_unique<Partition>(view, set, settings_);
    fuse(set);
    claimed_[outputs[0]->name] = std::move(partition);
  };

  std::vector<std::string> why_not(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) why_not[i] = WhyUnsupported(view, i);
  for (const NodeSet& set : GroupNodes(view, why_not)) {
    try {
      claim(set);
    } catch (const std::exception& error) {
      for (const size_t index : set) why_not[index] = error.what();
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!IsOurContext(host_, nodes[i])) continue;
    try {
      claim({i});
    } catch (const std::exception& error) {
      // No other provider can run it, and only an error from HandOver() reaches the caller.
      context_error_ =
          fmt::format("the EPContext node '{}': {}", Printable(nodes[i].name), error.what());
      fuse({i});
    }
    why_not[i].clear();
  }
  Report(graph, view, why_not);
}

void Provider::HandOver(std::span<const Node*> fused, ComputeInfo** infos, Node** context_nodes) {
  Require(context_error_.empty(), "{}", context_error_);
  std::vector<std::unique_ptr<Partition>> partitions;
  for (const Node* node : fused) {
    std::unique_ptr<Partition>& partition = partitions.emplace_back();
    for (const ValueInfo* output : host_.List(kNodeGetOutputs, node)) {
      auto entry = claimed_.extract(output == nullptr ? "" : host_.Get(kGetValueInfoName, output));
      if (entry) partition = std::move(entry.mapped());
    }
    Require(partition != nullptr, "a partition was not compiled");
    partition->Bind(node);
  }
  for (size_t i = 0; settings_.writes_contexts && i < fused.size(); ++i)
    context_nodes[i] = partitions[i]->WriteContext(fused[i]);
  for (size_t i = 0; i < fused.size(); ++i) infos[i] = partitions[i].release();
}

void Provider::Report(const Graph* graph, const GraphView& view,
                      const std::vector<std::string>& why_not) {
  Usage* const usage = SharedUsage();
  if (usage == nullptr && !settings_.verbose) return;
  // The reasons are given for the layers, and with `verbose` for every node.
  std::map<std::pair<std::string, std::string>, size_t> left;
  size_t layers_left = 0;
  for (size_t i = 0; i < why_not.size(); ++i) {
    const ViewedNode& node = view.nodes()[i];
    if (why_not[i].empty()) continue;
    layers_left += node.IsLayer();
    if (node.IsLayer() || settings_.verbose) ++left[{node.type, why_not[i]}];
  }
  const size_t taken = std::ranges::count(why_not, "");
  if (usage != nullptr) {
    usage->nodes += why_not.size();
    usage->nodes_taken += taken;
    usage->layers_left += layers_left;
  }
  if (host_.Get(kGraphGetParentNode, graph) != nullptr && taken == 0 && left.empty()) return;
  const std::string_view path = host_.Get(kGraphGetModelPath, graph);
  const std::string name =
      path.empty() ? "a model in memory" : Printable(path.substr(path.rfind('/') + 1));
  std::string text =
      fmt::format("rocket: {}: took {} of {} nodes in {} partition(s), on {}\n", name, taken,
                  why_not.size(), claimed_.size(), settings_.device.Get().info().name);
  for (const auto& [reason, count] : left) {
    text += fmt::format("rocket:   {} {} left to ONNX Runtime: {}\n", count,
                        Printable(reason.first), Printable(reason.second));
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace rocket::ort
