// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/device/device.h"
#include "userspace/program/program.h"

namespace rocket {

// Returns a task's words with the addresses of `buffers` filled in, and with its trailer.
std::vector<uint64_t> LinkedWords(const hw::Chip& chip, const Task& task,
                                  std::span<Buffer* const> buffers,
                                  std::optional<hw::TaskLocation> next);

}  // namespace rocket
