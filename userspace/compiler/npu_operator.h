// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <vector>

#include "userspace/compiler/layer_plan.h"
#include "userspace/compiler/memory.h"
#include "userspace/compiler/options.h"

namespace rocket::compiler {

// An operator that the NPU has accepted, planned but not yet given addresses.
class NpuOperator {
 public:
  virtual ~NpuOperator() = default;

  virtual int64_t output_group_stride() const = 0;
  virtual int written_channels() const = 0;
  virtual size_t tasks_per_image() const = 0;
  virtual std::vector<Task> Emit(const Cube& input, const Cube& output,
                                 MemoryPlanner& memory) const = 0;
};

// Each throws Declined if the NPU cannot run the operator. The graph must outlive the result.
std::unique_ptr<NpuOperator> PlanConvolution(const Graph& graph, const Operator& op,
                                             const CompileOptions& options,
                                             const LayerPlan* plan = nullptr);
std::unique_ptr<NpuOperator> PlanPool(const Graph& graph, const Operator& op);

}  // namespace rocket::compiler
