// SPDX-License-Identifier: MIT
// What the cores share, and a core's reset does not clear.
#pragma once

#include <optional>

#include "userspace/sim/assumptions.h"
#include "userspace/sim/effects.h"

namespace rocket::sim {

struct Chip {
  // What a hazard does to later jobs.
  struct Curse {
    int hazard;
    Fate fate;
  };

  Assumptions assumptions;
  std::optional<Curse> on_next_job;
  bool blank_until_power_off = false;
  int pools_to_spoil = 0;

  void PowerOff() {
    blank_until_power_off &= assumptions.Holds("wide-output", "survives-recovery");
  }
};

}  // namespace rocket::sim
