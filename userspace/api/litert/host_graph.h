// SPDX-License-Identifier: MIT
// Turns an interpreter's nodes into a Graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "userspace/api/litert/litert_abi.h"
#include "userspace/frontends/tflite/node.h"

namespace rocket::litert {

// A copy of what an interpreter says of its nodes, since it tells only while they are being
// claimed. The constants stay views of the interpreter's memory. Nodes and tensors keep its
// indices.
struct HostGraph {
  struct HostTensor {
    rocket::Tensor tensor;
    int scale_axis = 0;
    bool dequantises = false;  // Its readers see the real values of `tensor`.
  };
  struct HostNode {
    TfliteNode node;
    std::vector<int> inputs, outputs;
  };

  // Fails if the node cannot be run. Other nodes can still be read after that.
  void Read(Context& context, int node_index);

  std::map<int, HostNode> nodes;
  std::map<int, HostTensor> tensors;
  // A DENSIFY or a DEQUANTIZE of a constant gives a constant too. This has the node for each such
  // tensor.
  std::map<int, int> widened;
};

class GraphMaker {
 public:
  // The inputs get these shapes, in the order of their first use, or else the interpreter's.
  explicit GraphMaker(const HostGraph& host, std::span<const Shape> input_shapes = {})
      : host_(host), input_shapes_(input_shapes) {}

  // Fails if the node cannot be run. Other nodes can still be added after that.
  void Add(int node_index);

  size_t operators() { return builder_.graph().operators.size(); }

  // The interpreter's tensor for each of the Graph's inputs.
  const std::vector<int>& inputs() const { return inputs_; }

  // `outputs` are the interpreter's tensors. The Graph's inputs may have any shape.
  Graph Finish(std::span<const int> outputs) &&;
  // Returns a Graph of every operator, whose outputs are the tensors that no operator reads.
  Graph Whole() &&;

 private:
  TensorId Use(int index);

  const HostGraph& host_;
  std::span<const Shape> input_shapes_;
  Builder builder_{0};
  TfliteScope scope_;
  std::map<int, TensorId> ids_;
  std::vector<int> inputs_;
};

// Returns a name such as "CONV_2D".
std::string NodeName(Context& context, int node_index);

inline std::vector<int> Copy(const List<int>* list) {
  if (list == nullptr) return {};
  return {list->items().begin(), list->items().end()};
}

}  // namespace rocket::litert
