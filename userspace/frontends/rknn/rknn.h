// SPDX-License-Identifier: MIT
// Loads the models that Rockchip's compiler makes.
#pragma once

#include "userspace/program/program.h"

namespace rocket {

// It is also true of a model that cannot be loaded, such as an encrypted one.
bool LooksLikeRknn(ByteView file);

// Makes a Program of the file's own tasks for `core`. Any core can run any core's plan, but two
// jobs can overlap only if their plans differ.
Program LoadRknn(ByteView file, int core = 0);

// Returns the tasks of one of the chip's plans as they are stored, with a buffer for each of the
// file's tensors. The result can be decoded, but not run.
Program RknnTasks(ByteView file, const std::string& plan);

}  // namespace rocket
