// SPDX-License-Identifier: MIT
// Reads a plan's tasks, and completes them. Their relocations still name the file's tensors, and
// not buffers.
#pragma once

#include "userspace/frontends/rknn/file.h"
#include "userspace/program/decoder.h"

namespace rocket::rknn {

using NodeTasks = std::vector<std::vector<Task>>;

// Returns the tasks of each of the file's nodes, each of which now writes all of its registers. It
// fails if a task reaches outside a tensor, or is misrouted.
NodeTasks TasksByNode(const File& file, const std::string& plan);

// Does the same for each core's share of the plan that uses them all, but follows no routing.
std::vector<NodeTasks> SharesByNode(const File& file);

// If int8 tasks read tensor `index` as a packed image, this sets their converter to quantise
// unsigned bytes, and returns true. The bytes are pixels if there is a `normalisation`. Otherwise
// they are the tensor's values plus 128.
bool ConvertImage(const File& file, int index, const Normalisation& normalisation,
                  NodeTasks& tasks);

}  // namespace rocket::rknn
