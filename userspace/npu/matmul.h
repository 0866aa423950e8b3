// SPDX-License-Identifier: MIT
// Lowers matrix products and attention to the NPU's matmul tasks, and gives them memory.
#pragma once

#include <string>

#include "userspace/npu/partition.h"

namespace rocket::npu {

// Open stacks map this much past a product's input and its sums. Nobody knows whether they must.
inline constexpr int64_t kMatmulOverrun = 4096;

// Tells whether `op` is a MatMul, an Attention or a fully connected layer.
bool IsMatmul(const Graph& graph, const Operator& op);

// Returns the reason to leave such an operator to the CPU, or nothing if the NPU should try it.
std::string WhyNoMatmul(const Graph& graph, const Operator& op, bool decisive,
                        const CompileOptions& options);

// Appends its nodes, and returns a phrase that says how they run it. It may throw Declined after it
// has appended some. If it is to be `rounded`, each float is staged as one fp16 value.
std::string LowerMatmul(const Graph& graph, const Operator& op, const Target& target, bool rounded,
                        Partition& partition);

// Returns a task for each tile of a product that has its addresses.
std::vector<NpuTask> TasksOf(const StagedMatmul& matmul);

// All products of a Program take turns in one buffer for operands and one for sums.
class MatmulAssembler {
 public:
  MatmulAssembler(const Graph& graph, const Partition& partition, MemoryPlanner& memory,
                  Program& program);

  // Gives it addresses, appends it to the Program's matmuls, and returns its tasks.
  std::vector<NpuTask> Add(StagedMatmul matmul);

 private:
  void StageWeights(const Tensor& weights, StagedMatmul& matmul);

  const Graph& graph_;
  MemoryPlanner& memory_;
  Program& program_;
  BufferRef operands_{};
  BufferRef sums_{};
};

}  // namespace rocket::npu
