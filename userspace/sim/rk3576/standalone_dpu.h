// SPDX-License-Identifier: MIT
// Runs the tasks that enable only the DPU and DPU_RDMA.
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

// Whether the task only carries the entries of the lookup table, and writes nothing.
bool IsTableLoad(const TaskRegisters& regs);

// Loads a table, moves atoms, or runs an elementwise operation on one or two cubes.
void RunStandaloneDpu(Task& task);

}  // namespace rocket::sim::rk3576
