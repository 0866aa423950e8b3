// SPDX-License-Identifier: MIT
// Gives each cube, and each node's scratch, its memory.
#pragma once

#include <map>

#include "userspace/npu/schedule.h"

namespace rocket::npu {

// Fills `program.cubes`, and returns each node's scratch. `program.reuses_memory` says how.
std::map<const Node*, BufferRef> PlaceCubes(const Work& work, const std::vector<Event>& events,
                                            MemoryPlanner& memory, Program& program);

}  // namespace rocket::npu
