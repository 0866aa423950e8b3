// SPDX-License-Identifier: MIT
// Routes matrix products and attention to the NPU's matmul programs, and gives them memory.
#pragma once

#include <string>

#include "userspace/npu/partition.h"

namespace rocket::npu {

bool IsMatmul(const Graph& graph, const Operator& op);

// For each tensor: whether its values are compared or cut to integers, with nothing but elementwise
// arithmetic and moves on the way. The last bit of such a value can change the result.
std::vector<bool> DecisiveTensors(const Graph& graph);

// For an operator that IsMatmul(). Empty if the NPU should try.
std::string WhyNoMatmul(const Graph& graph, const Operator& op, bool decisive,
                        const CompileOptions& options);

// Appends its nodes, and says how they do it. Throws Declined, perhaps after some nodes.
std::string RouteMatmul(const Graph& graph, const Operator& op, Work& work);

// All products of a Program take turns in one buffer for operands and one for sums.
class MatmulAssembler {
 public:
  MatmulAssembler(const Graph& graph, const Work& work, MemoryPlanner& memory, Program& program);

  // Appends its steps.
  void Add(StagedMatmul product);

 private:
  const Graph& graph_;
  MemoryPlanner& memory_;
  Program& program_;
  BufferRef operands_{};
  BufferRef sums_{};
  std::map<int, BufferRef> tables_;  // By a tile's columns.
};

}  // namespace rocket::npu
