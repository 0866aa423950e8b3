// SPDX-License-Identifier: MIT
// Tasks of the DPU and DPU_RDMA alone.
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim {

// Whether the task only carries the entries of the lookup table, and writes nothing.
bool IsTableLoad(const TaskRegisters& regs);

// A table load, or the sum of two scaled cubes.
void RunStandaloneDpu(Task& task);

}  // namespace rocket::sim
