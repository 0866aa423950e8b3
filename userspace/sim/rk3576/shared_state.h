// SPDX-License-Identifier: MIT
// What the cores share, and a core's reset does not clear.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "userspace/sim/common/assumptions.h"
#include "userspace/sim/common/effects.h"

namespace rocket::sim {

struct Chip {
  // What a hazard does to later jobs.
  struct Curse {
    int hazard;
    Fate fate;
  };

  // A kick's hold on a window of the convolution buffer.
  struct Tenancy {
    int window;
    bool shared = false;  // The other core has used the window meanwhile.
  };

  std::shared_ptr<Tenancy> Occupy(int window) {
    auto tenancy = std::make_shared<Tenancy>(Tenancy{window});
    if (const auto other = tenants.at(window).lock()) {
      other->shared = tenancy->shared = true;
    } else {
      tenants[window] = tenancy;
    }
    return tenancy;
  }

  Assumptions assumptions;
  std::optional<Curse> on_next_job;
  bool blank_until_power_off = false;
  int pools_to_spoil = 0;
  std::array<std::weak_ptr<Tenancy>, 2> tenants;

  void PowerOff() {
    blank_until_power_off &= assumptions.Holds("wide-output", "survives-recovery");
  }
};

}  // namespace rocket::sim
