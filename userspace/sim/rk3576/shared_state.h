// SPDX-License-Identifier: MIT
// The state that the cores share. Resetting a core does not clear it.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "userspace/sim/common/effects.h"
#include "userspace/sim/common/misbehaviour.h"
#include "userspace/sim/rk3576/questions.h"

namespace rocket::sim::rk3576 {

// A hazard that one job meets, and that damages the output of the next job.
struct CarriedHazard {
  int hazard;
  Outcome outcome;
};

// A running chain holds one of the two windows of the convolution buffer.
struct WindowHold {
  int window;
  bool contested = false;  // The other core has used the same window meanwhile.
};

struct SharedState {
  std::shared_ptr<WindowHold> Occupy(int window) {
    auto hold = std::make_shared<WindowHold>(WindowHold{window});
    if (const auto other = holds.at(window).lock()) {
      other->contested = hold->contested = true;
    } else {
      holds[window] = hold;
    }
    return hold;
  }

  void PowerOff() {
    blank_until_power_off &= assumptions.Holds("wide-output", "survives-recovery");
    harm = {};
  }

  Assumptions assumptions{Questions()};
  std::optional<CarriedHazard> on_next_job;
  bool blank_until_power_off = false;  // No task writes its output until then (H27).
  int corrupted_pools = 0;             // This many of the next pooling tasks go wrong (H32).
  std::array<std::weak_ptr<WindowHold>, 2> holds;

  // The rest is for the setting `broken`.
  int cores = 0;  // Each core takes its number from this count.
  Harm harm;
};

}  // namespace rocket::sim::rk3576
