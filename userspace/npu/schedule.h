// SPDX-License-Identifier: MIT
// Puts the nodes in order, with the copies between the host's layout and the NPU's.
#pragma once

#include <variant>

#include "userspace/npu/partition.h"

namespace rocket::npu {

using Event = std::variant<const Node*, PackStep, UnpackStep>;

// The CPU and the NPU take turns, and each does all that it can in its turn, so that there are as
// few submits as the network allows. No copy falls inside a turn of the NPU.
std::vector<Event> Schedule(const Partition& partition, const std::vector<TensorId>& outputs);

}  // namespace rocket::npu
