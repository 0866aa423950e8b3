// SPDX-License-Identifier: MIT
// Where the host keeps its row-major copies of a Program's tensors.
#pragma once

#include "userspace/program/arena.h"
#include "userspace/program/program.h"

namespace rocket {

inline constexpr int64_t kMaxHostBytes = int64_t{4} << 30;

// The result has an offset for each tensor. It is -1 for a constant, and for a tensor that the host
// never holds. Fails if a step reads a copy that no step has written.
Arena PlanHostMemory(const Program& program);

}  // namespace rocket
