// SPDX-License-Identifier: MIT
// Everything that a block can see while it runs one task.
#pragma once

#include <array>
#include <vector>

#include "userspace/sim/common/assumptions.h"
#include "userspace/sim/common/bus.h"
#include "userspace/sim/common/effects.h"
#include "userspace/sim/rk3588/registers.h"

namespace rocket::sim::rk3588 {

std::span<const Question> Questions();

// The first table is for values below 0, and the second is for the rest.
using LookupTables = std::array<std::vector<int16_t>, 2>;

struct Task {
  const Registers& regs;
  uint32_t blocks;
  int core;
  Bus& bus;
  const Assumptions& assumptions;
  const LookupTables& tables;
  Effects effects{'K'};

  bool Enables(const hw::Block& block) const { return (blocks & block.enable_mask) != 0; }
};

}  // namespace rocket::sim::rk3588
