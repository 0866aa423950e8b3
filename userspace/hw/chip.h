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
  // A trailer links to the next task by writing these two fields.
  const Field* link_address;
  const Field* link_word_pairs;
  // A task loads a lookup table by selecting it, and then writing each entry to one register.
  const Field* table_select;
  const Field* table_entry;
  int64_t max_task_words;
  int cores;
  int64_t max_job_tasks;  // The most tasks that one chain can link.
};

// Returns null if no chip has that name. Upper and lower case count as the same.
const Chip* FindChip(std::string_view name);

// The chip that is simulated and compiled for unless another is named.
const Chip& DefaultChip();

}  // namespace rocket::hw
