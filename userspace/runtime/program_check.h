// SPDX-License-Identifier: MIT
// Tries the jobs of one Program on an NPU. docs/first-use.md gives the reason for each round.
#pragma once

#include <functional>

#include "userspace/runtime/trial.h"

namespace rocket {

struct CheckResult {
  std::optional<Failure> failure;
  FormSet passed;  // Some tasks with these Forms were right, before any failure.
  // Says which tasks the sim cannot compute, if any. They were only seen to end and to repeat.
  std::string unmodelled;
};

// It is told which Forms are about to run, and which have run well so far.
using Announcer = std::function<void(FormSet forms, FormSet passed)>;

// Stops at the first failure, which may leave the NPU unfit for more jobs of the same client.
CheckResult CheckProgram(Device& device, const Program& program, const Announcer& announce);

}  // namespace rocket
