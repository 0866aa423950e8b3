// SPDX-License-Identifier: MIT
// Models that Rockchip's compiler has made for the RK3576.
#pragma once

#include <string_view>

#include "userspace/program/program.h"

namespace rocket {

// Also if it is one that cannot be loaded, such as an encrypted one.
bool LooksLikeRknn(ByteView file);

// With the file's own tasks for `core`. Either core can run either plan; two jobs can overlap only
// if their plans differ.
Program LoadRknn(ByteView file, int core = 0);

// The tasks of "core0", "core1", "split_first" or "split_second" as they are stored, with a buffer
// for each of the file's tensors. It can be decoded, but not run.
Program RknnTasks(ByteView file, std::string_view plan);

}  // namespace rocket
