// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/memory.h"
#include "userspace/npu/npu_task.h"

namespace rocket::npu {

// Turns the tasks of one Program into one chip's command words. It also packs their weights and
// coefficients in that chip's layout, and adds them to the Program's constants.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // Returns nothing if this chip does the work as part of other tasks.
  virtual std::optional<Task> Encode(const NpuTask& task, MemoryPlanner& memory) = 0;
};

}  // namespace rocket::npu
