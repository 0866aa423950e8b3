// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/usage.h"
#include "userspace/program/program.h"

namespace rocket {

// Under `rocket exec`, this adds one run of `program` to the work that is reported.
inline void CountWork(const Program& program) {
  Usage* const usage = SharedUsage();
  for (size_t i = 0; usage != nullptr && i < program.placements.size(); ++i) {
    const Placement& placement = program.placements[i];
    (placement.on_npu() ? usage->npu_macs : usage->cpu_macs) += placement.macs;
  }
}

}  // namespace rocket
