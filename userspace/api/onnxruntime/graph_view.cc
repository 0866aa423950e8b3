// SPDX-License-Identifier: MIT
#include "userspace/api/onnxruntime/graph_view.h"

#include <algorithm>
#include <set>

namespace rocket::ort {

bool ViewedValue::has_sizes() const {
  return has_rank && std::ranges::all_of(form.sizes, [](int64_t size) { return size >= 0; });
}

bool ViewedNode::Is(std::initializer_list<std::string_view> wanted) const {
  return std::ranges::count(wanted, type) > 0;
}

bool ViewedNode::IsLayer() const {
  const auto has = [&](const char* part) { return type.find(part) != type.npos; };
  return has("Conv") || has("MatMul") || has("Gemm") || has("Attention") || Is({"Einsum"});
}

GraphView::GraphView(const Host& host, const Graph* graph) : host_(host) {
  for (const Node* handle : host.List(kGraphGetNodes, graph)) {
    const size_t index = nodes_.size();
    ViewedNode& node = nodes_.emplace_back(ViewedNode{handle, host.Get(kNodeGetName, handle),
                                                      host.Get(kNodeGetOperatorType, handle),
                                                      host.Get(kNodeGetDomain, handle)});
    const auto read = [&](const ValueInfo* info) -> const ViewedValue* {
      ViewedValue* const value = Find(info);
      if (value != nullptr) value->readers.push_back(index);
      return value;
    };
    node.inputs = Transformed(host.List(kNodeGetInputs, handle), read);
    node.captures = Transformed(host.List(kNodeGetImplicitInputs, handle), read);
    for (const ValueInfo* info : host.List(kNodeGetOutputs, handle)) {
      ViewedValue* const value = Find(info);
      if (value != nullptr) value->writer = index;
      node.outputs.push_back(value);
    }
  }
  for (const ValueInfo* info : host.List(kGraphGetOutputs, graph)) {
    if (ViewedValue* const value = Find(info)) value->is_graph_output = true;
  }
  has_fixed_inputs_ = host.Get(kGraphGetParentNode, graph) == nullptr;
  for (const ValueInfo* info : host.List(kGraphGetInputs, graph))
    has_fixed_inputs_ &= Find(info) == nullptr || Find(info)->has_sizes();

  std::vector<const char*> domains(host.Get(kGraphGetNumOperatorSets, graph));
  std::vector<int64_t> versions(domains.size());
  host.Call(kGraphGetOperatorSets, graph, domains.data(), versions.data(), domains.size());
  for (size_t i = 0; i < domains.size(); ++i) operator_sets_[domains[i]] = versions[i];
}

ViewedValue* GraphView::Find(const ValueInfo* info) {
  const std::string name = info == nullptr ? "" : host_.Get(kGetValueInfoName, info);
  if (name.empty()) return nullptr;
  const auto [entry, is_new] = values_.try_emplace(name, ViewedValue{name});
  ViewedValue& value = entry->second;
  if (!is_new) return &value;
  if (host_.Get(kValueInfoIsConstantInitializer, info)) value.constant = info;
  const TypeInfo* const type = host_.Get(kGetValueInfoTypeInfo, info);
  if (type == nullptr || host_.Get(kGetOnnxTypeFromTypeInfo, type) != ValueKind::kTensor)
    return &value;
  const TensorInfo* const tensor = host_.Get(kCastTypeInfoToTensorInfo, type);
  value.form = host_.FormOf(tensor);
  // Version 23 cannot tell a scalar from a tensor of unknown rank.
  value.has_rank = value.constant != nullptr || !value.form.sizes.empty() ||
                   (host_.version() >= 24 && host_.Call(kTensorTypeAndShapeHasShape, tensor));
  return &value;
}

std::vector<const ViewedValue*> GraphView::InputsOf(const NodeSet& set) const {
  std::vector<const ViewedValue*> inputs;
  std::set<const ViewedValue*> seen;
  for (const size_t index : set) {
    for (const ViewedValue* value : nodes_[index].inputs) {
      if (value == nullptr || value->constant != nullptr || !seen.insert(value).second) continue;
      if (!value->writer || !std::ranges::binary_search(set, *value->writer))
        inputs.push_back(value);
    }
  }
  return inputs;
}

std::vector<const ViewedValue*> GraphView::OutputsOf(const NodeSet& set) const {
  const auto outside = [&](size_t node) { return !std::ranges::binary_search(set, node); };
  std::vector<const ViewedValue*> outputs;
  for (const size_t index : set) {
    for (const ViewedValue* value : nodes_[index].outputs) {
      if (value != nullptr &&
          (value->is_graph_output || std::ranges::any_of(value->readers, outside)))
        outputs.push_back(value);
    }
  }
  return outputs;
}

}  // namespace rocket::ort
