// SPDX-License-Identifier: MIT
// Reads a plan's tasks, and completes them. Their relocations still name the file's tensors, and
// not buffers.
#pragma once

#include "userspace/frontends/rknn/file.h"
#include "userspace/program/decoder.h"

namespace rocket::rknn {

// Returns the tasks of each of the file's nodes. It fails if a task reaches outside a tensor.
std::vector<std::vector<Task>> TasksByNode(const File& file, const std::string& plan);

// Gives each task of an exNorm its role. The last pass is the final run of elementwise tasks that
// read gamma or beta. It may have many tiles, and it is recognised without trusting where it
// writes.
void AssignRoles(const TaskDecoder& decoder, const Node& node, int use, std::vector<Task>& tasks);

// If int8 tasks read tensor `index` as a packed image, this sets their converter to quantise
// unsigned bytes, and returns true. The bytes are pixels if there is a `normalisation`. Otherwise
// they are the tensor's values plus 128.
bool ConvertImage(const File& file, int index, const Normalisation& normalisation,
                  std::vector<std::vector<Task>>& tasks);

}  // namespace rocket::rknn
