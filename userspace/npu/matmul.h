// SPDX-License-Identifier: MIT
// Routes matrix products and attention to the NPU's matmul programs, and gives them memory.
#pragma once

#include <string>

#include "userspace/npu/partition.h"

namespace rocket::npu {

// Open stacks map this much past a product's input and its sums. Nobody knows whether they must.
inline constexpr int64_t kMatmulOverrun = 4096;

// Returns a task for each tile.
std::vector<NpuTask> MatmulTasks(const StagedMatmul& matmul);

bool IsMatmul(const Graph& graph, const Operator& op);

// For an operator that IsMatmul(). Empty if the NPU should try.
std::string WhyNoMatmul(const Graph& graph, const Operator& op, bool decisive,
                        const CompileOptions& options);

// Appends its nodes, and says how they do it. Throws Declined, perhaps after some nodes.
std::string LowerMatmul(const Graph& graph, const Operator& op, const Target& target,
                        Partition& partition);

// All products of a Program take turns in one buffer for operands and one for sums.
class MatmulAssembler {
 public:
  MatmulAssembler(const Graph& graph, const Partition& partition, MemoryPlanner& memory,
                  Program& program);

  // Gives it addresses, appends it to the Program's matmuls, and returns its tasks.
  std::vector<NpuTask> Add(StagedMatmul product);

 private:
  const Graph& graph_;
  MemoryPlanner& memory_;
  Program& program_;
  BufferRef operands_{};
  BufferRef sums_{};
};

}  // namespace rocket::npu
