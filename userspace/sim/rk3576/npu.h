// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/rk3576/core.h"

namespace rocket::sim {

// Does a driver's part for a core in this process: starts `count` linked tasks from `first`.
void Kick(Core& core, hw::TaskLocation first, size_t count);

// Steps until the core stops. True if every task completed.
bool RunToEnd(Core& core);

}  // namespace rocket::sim
