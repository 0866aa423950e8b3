// SPDX-License-Identifier: MIT
// Tasks in which the DPU only moves atoms. Each is known in the one form that the vendor gives it.
#pragma once

#include "userspace/sim/rk3576/cna.h"

namespace rocket::sim::rk3576 {

// A resize repeats each atom of one group along both axes.
bool IsResize(const TaskRegisters& regs);
void RunResize(Task& task);

// The vendor ends every resize with two dummy convolutions, one for each register group. Nobody
// knows what goes wrong without them, so the sim spoils every task of the DPU until both have run.
bool IsClearing(const TaskRegisters& regs);
void RunClearing(Task& task, const Cna& cna);

// Checks that the DPU's stages leave a value as it is.
void ExpectIdleStages(TaskRegisters& regs, int precision = 0);

}  // namespace rocket::sim::rk3576
