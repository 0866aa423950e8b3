// SPDX-License-Identifier: MIT
// Some operators run as several passes, which hand their results on through a scratch tensor. A
// pass with a wrong address gives a wrong answer and no other sign, so each one is checked.
#pragma once

#include "userspace/frontends/rknn/file.h"
#include "userspace/program/program.h"

namespace rocket::rknn {

// Fails if a task is misrouted. The tasks are complete, and their relocations name tensors.
void CheckRouting(const File& file, const std::vector<std::vector<Task>>& tasks_by_node);

}  // namespace rocket::rknn
