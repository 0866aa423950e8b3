// SPDX-License-Identifier: MIT
// What sets one chip's NPU apart from another's, as numbers. Code outside a chip's own folders
// takes every size, limit and count of cores from here.
#pragma once

#include <cstdint>
#include <string_view>

#include "userspace/hw/field.h"

namespace rocket::hw {

struct Chip {
  const char* name;  // Saved Programs hold it, so it never changes.
  const RegisterMap* registers;
  int cores;
  int64_t max_job_tasks;  // The most tasks that one chain can link.
};

// Null if no chip has that name.
const Chip* FindChip(std::string_view name);

// The chip that is simulated and compiled for unless another is named.
const Chip& DefaultChip();

}  // namespace rocket::hw
