// SPDX-License-Identifier: MIT
// All that a block sees while it runs one task.
#pragma once

#include <array>

#include "userspace/sim/common/bus.h"
#include "userspace/sim/common/effects.h"
#include "userspace/sim/rk3576/chip.h"
#include "userspace/sim/rk3576/task_registers.h"

namespace rocket::sim {

// The input rows that a convolution leaves in the buffer, for the next task of its kick.
struct HeldRows {
  Bytes features;  // [row][column][channel]
  int rows = 0;
  int64_t first_granule = 0;
  int64_t row_granules = 0;
  int64_t end_address = 0;  // In memory, of the last row fetched.
  int64_t weight_address = 0;
};

// For values below 0, and for the rest.
using LookupTables = std::array<std::vector<int16_t>, 2>;

// What a core keeps from task to task, until it is reset.
struct Residue {
  std::optional<HeldRows> rows;
  LookupTables tables;
  bool next_job_stalls = false;
};

struct Task {
  TaskRegisters& regs;
  Bus& bus;
  Chip& chip;
  Residue& residue;
  Effects effects;

  bool Assumes(std::string_view question, std::string_view answer) const {
    return chip.assumptions.Holds(question, answer);
  }

  // A board completes with wrong bytes unless `field` is `value`.
  void WrongUnless(int hazard, const hw::Field& field, int64_t value) {
    if (regs.Get(field) == value) return;
    effects.Abandon(hazard, field, "should be " + std::to_string(value), Fate::kWrong);
  }
};

}  // namespace rocket::sim
