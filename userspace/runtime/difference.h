// SPDX-License-Identifier: MIT
// Decides whether what an NPU has written is as right as what the sim has.
#pragma once

#include <optional>
#include <string>

#include "userspace/runtime/job_memory.h"

namespace rocket {

enum class Tolerance {
  kNone,
  // A board may round otherwise than the sim. Up to half of a task's bytes may then be off by one,
  // and a float by a few of its last bits, counted from the task's largest.
  kRounding,
  // Such differences have been passed on from task to task, and may have grown eightfold.
  kDrift,
};

struct Difference {
  size_t task;
  std::string what;
};

// Finds the first task whose output differs, or else a change outside every output. It ignores the
// lanes past a task's last channel.
std::optional<Difference> FirstDifference(const JobMemory& memory, const Snapshot& expected,
                                          Snapshot actual, Tolerance tolerance);

}  // namespace rocket
