// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/compiler/npu_operator.h"
#include "userspace/compiler/output_stage.h"

namespace rocket::compiler {

// From copies of one pass that lie side by side, one for each stage, picks each channel out of the
// copy whose stage serves it. It is a 1x1 convolution with weights of 0 and 1, which is exact.
class Gather {
 public:
  Gather(const ConvLayer& layer, const std::vector<OutputStage>& stages);
  Gather(const Gather&) = delete;
  Gather& operator=(const Gather&) = delete;

  size_t tasks_per_image() const { return plan_->tasks_per_image(); }
  std::vector<Task> Emit(const Cube& copies, const Cube& output, MemoryPlanner& memory) const {
    return plan_->Emit(copies, output, memory);
  }

 private:
  Graph graph_;
  std::unique_ptr<NpuOperator> plan_;
};

}  // namespace rocket::compiler
