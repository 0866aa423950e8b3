// SPDX-License-Identifier: MIT
// The tasks of a plan, whose buffers are still the file's tensors.
#pragma once

#include "userspace/frontends/rknn/file.h"
#include "userspace/program/decoder.h"

namespace rocket::rknn {

// For each of the file's nodes. It fails if a task reaches outside a tensor.
std::vector<std::vector<Task>> TasksByNode(const File& file, size_t plan);

// For the tasks of an exNorm. The last pass is the run of DPU tasks at the end that take gamma or
// beta, so it is known by more than its destination, and may have many tiles.
void AssignRoles(const TaskDecoder& decoder, const Node& node, int use, std::vector<Task>& tasks);

}  // namespace rocket::rknn
