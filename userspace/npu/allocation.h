// SPDX-License-Identifier: MIT
// Gives memory to each cube, and to each node's scratch.
#pragma once

#include <map>

#include "userspace/npu/schedule.h"

namespace rocket::npu {

// Fills `program.cubes`, and returns where each node's scratch lies. If `program.reuses_memory`,
// tensors whose lives do not meet share memory.
std::map<const Node*, BufferRef> AllocateCubes(const Partition& partition,
                                               const std::vector<Event>& events,
                                               MemoryPlanner& memory, Program& program);

}  // namespace rocket::npu
