// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

// What the fetcher knows of a task, beyond the registers of its blocks.
struct TaskOrigin {
  int core;
  uint32_t blocks;
  bool chained;
  size_t words_hash;
};

// Makes the task misbehave if its registers show a Form that the setting `broken` names.
void ApplyBreakages(Task& task, const TaskOrigin& origin);

}  // namespace rocket::sim::rk3576
