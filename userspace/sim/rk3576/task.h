// SPDX-License-Identifier: MIT
// Everything that a block can see while it runs one task.
#pragma once

#include <array>

#include "userspace/sim/common/bus.h"
#include "userspace/sim/common/effects.h"
#include "userspace/sim/rk3576/shared_state.h"
#include "userspace/sim/rk3576/task_registers.h"

namespace rocket::sim::rk3576 {

// The input rows that a convolution leaves in the buffer, for the next task of its chain.
struct HeldRows {
  Bytes features;  // [row][column][channel]
  int rows = 0;
  int64_t first_granule = 0;
  int64_t row_granules = 0;
  int64_t end_address = 0;  // The address in memory at which the last fetched row ends.
  int64_t weight_address = 0;
};

// The first table is for values below 0, and the second is for the rest.
using LookupTables = std::array<std::vector<int16_t>, 2>;

// What a core keeps from task to task, until it is reset.
struct RetainedState {
  std::optional<HeldRows> rows;
  LookupTables tables;
  bool next_job_stalls = false;
  int clearings_due = 0;  // This many clearing tasks have yet to follow the latest resize.
};

struct Task {
  TaskRegisters& regs;
  Bus& bus;
  SharedState& shared;
  RetainedState& retained;
  bool fetches_operands;  // DPU_RDMA is among its blocks.
  Effects effects{'H'};

  bool Assumes(std::string_view question, std::string_view answer) const {
    return shared.assumptions.Holds(question, answer);
  }

  // A board completes with wrong bytes unless `field` is `value`.
  void WrongUnless(int hazard, const hw::Field& field, int64_t value) {
    if (regs.Get(field) == value) return;
    effects.Abandon(hazard, field, "should be " + std::to_string(value), Outcome::kWrong);
  }
};

}  // namespace rocket::sim::rk3576
