// SPDX-License-Identifier: MIT
// Operators that run graphs of their own.
#pragma once

#include <memory>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// A subgraph may lie within this many operators. A saved Program's JSON could nest no further.
inline constexpr int kMaxSubgraphNesting = 6;

// A graph that is an operator's attribute. It has its own tensors, and sees the outer graph only
// through the operator's inputs and outputs. No pass changes it, and it runs on the CPU.
using Subgraph = std::shared_ptr<const Graph>;

// The constants are copied if they are views, so that the file need not outlive a Program.
Subgraph MakeSubgraph(Graph graph);

// The first input is one boolean, which chooses the branch that runs. Both branches take the other
// inputs, and give the outputs.
struct If {
  Subgraph then_branch;
  Subgraph else_branch;

  static constexpr const char* kSavedName = "if";
  static void Attributes(auto& self, auto f) {
    f("then", self.then_branch), f("else", self.else_branch);
  }
  OpTraits Traits() const;
  std::vector<Subgraph> Subgraphs() const { return {then_branch, else_branch}; }
  // Counts those of the larger branch.
  int64_t MultiplyAccumulates(const OpTensors& op) const;
  void Check(const OpTensors& op) const;

  const Graph& Chosen(ByteView condition) const {
    return condition[0] != 0 ? *then_branch : *else_branch;
  }
  std::vector<Bytes> Evaluate(const OpData& op) const;
};

using ControlOps = OpList<If>;

}  // namespace rocket
