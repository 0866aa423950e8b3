// SPDX-License-Identifier: MIT
// The DPU and its operand fetch, after a convolution or alone.
#pragma once

#include "userspace/sim/rk3588/task.h"

namespace rocket::sim::rk3588 {

void RunConvolution(Task& task);
void RunDpuAlone(Task& task);

}  // namespace rocket::sim::rk3588
