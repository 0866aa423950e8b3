// SPDX-License-Identifier: MIT
// Turns an interpreter's nodes into a Graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "userspace/api/litert/litert_abi.h"
#include "userspace/frontends/tflite/node.h"

namespace rocket::litert {

class HostGraph {
 public:
  explicit HostGraph(Context& context) : context_(context) {}

  // Fails if the node cannot be run. Other nodes can still be added after that.
  void Add(int node_index);

  size_t operators() { return builder_.graph().operators.size(); }

  // The interpreter's tensor for each of the Graph's inputs.
  const std::vector<int>& inputs() const { return inputs_; }

  // `outputs` are the interpreter's tensors.
  Graph Finish(std::span<const int> outputs) &&;
  // Returns a Graph of every operator, whose outputs are the tensors that no operator reads.
  Graph Whole() &&;

 private:
  TensorId Use(int index);

  Context& context_;
  Builder builder_{0};
  TfliteScope scope_;
  std::map<int, TensorId> ids_;
  std::vector<int> inputs_;
};

// Returns a name such as "CONV_2D".
std::string NodeName(Context& context, int node_index);

}  // namespace rocket::litert
