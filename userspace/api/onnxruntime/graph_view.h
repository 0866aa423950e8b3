// SPDX-License-Identifier: MIT
// One of ONNX Runtime's graphs, read into plain structs. It holds pointers into that graph, so it
// lasts only for the call that was given the graph.
#pragma once

#include <optional>

#include "userspace/api/onnxruntime/host.h"

namespace rocket::ort {

struct ViewedValue {
  std::string name;
  TensorForm form;  // Its type is 0 if it is no tensor.
  bool has_rank = false;
  const ValueInfo* constant = nullptr;
  std::optional<size_t> writer;
  std::vector<size_t> readers;  // A node whose subgraph reads it counts too.
  bool is_graph_output = false;

  bool has_sizes() const;
};

struct ViewedNode {
  const Node* handle;
  std::string name, type, domain;
  std::vector<const ViewedValue*> inputs, outputs;  // One that is left out is null.
  std::vector<const ViewedValue*> captures;         // Its subgraphs read these.

  // Whether it is the operator `wanted`, in any domain.
  bool Is(std::initializer_list<std::string_view> wanted) const;
  // Whether it is of a kind that does multiply-accumulates.
  bool IsLayer() const;
};

// Indices of nodes, which ascend.
using NodeSet = std::vector<size_t>;

class GraphView {
 public:
  GraphView(const Host& host, const Graph* graph);
  GraphView(const GraphView&) = delete;
  GraphView& operator=(const GraphView&) = delete;

  const Host& host() const { return host_; }
  // A node comes after those that write its inputs.
  const std::vector<ViewedNode>& nodes() const { return nodes_; }
  const std::map<std::string, int64_t>& operator_sets() const { return operator_sets_; }
  // Whether no size of any tensor can follow the sizes of a caller's inputs.
  bool has_fixed_inputs() const { return has_fixed_inputs_; }

  // These return the variables that the nodes take from outside, and those that they give there.
  std::vector<const ViewedValue*> InputsOf(const NodeSet& set) const;
  std::vector<const ViewedValue*> OutputsOf(const NodeSet& set) const;

 private:
  ViewedValue* Find(const ValueInfo* info);

  const Host& host_;
  std::map<std::string, ViewedValue> values_;
  std::vector<ViewedNode> nodes_;
  std::map<std::string, int64_t> operator_sets_;
  bool has_fixed_inputs_ = true;
};

}  // namespace rocket::ort
