// SPDX-License-Identifier: MIT
// Chooses the operators that run on several cores. How the vendor's cores wait for each other is
// not known, so ours meet after every operator, and run only shares that need nothing of another.
#pragma once

#include "userspace/frontends/rknn/tasks.h"

namespace rocket::rknn {

// Returns each core's tasks for the nodes that are modelled to gain by a split, and none for the
// other nodes. They are the shares of the file's plan for all the cores, or else the tiles of
// `whole`, which is its plan for one.
std::vector<NodeTasks> SharesWorthRunning(const File& file, const NodeTasks& whole);

}  // namespace rocket::rknn
