// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/rk3588/task.h"

namespace rocket::sim::rk3588 {

// Writes a task's output a group at a time, as far as its hazards let it.
struct Writer {
  // Writes the atoms of one group's plane, which starts at `address`.
  void Write(int group, int64_t address, ByteSpan plane) const;

  Task& task;
  int width, height;
  int element_bytes;
  int64_t row_gap;  // So many atoms are skipped after each row.
};

}  // namespace rocket::sim::rk3588
