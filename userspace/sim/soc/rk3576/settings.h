// SPDX-License-Identifier: MIT
// How the SoC behaves, and what it gets wrong on purpose. docs/test-machine.md explains each.
#pragma once

#include <string_view>

#include "userspace/sim/rk3576/questions.h"

namespace rocket::soc::rk3576 {

struct Settings {
  enum Kind { kRk3576, kRk3588 };
  enum Isolation { kCores, kAll, kOff };

  // Reads a list such as "soc=rk3588,lost-interrupts=7". Other names go to `assumptions`.
  explicit Settings(std::string_view list);

  // Changes settings while the machine runs. The SoC and the assumptions cannot change then.
  void Change(std::string_view list);

  sim::Assumptions assumptions{sim::rk3576::Questions()};
  int soc = kRk3576;
  int isolation = kCores;
  int settle_us = 15;
  int step_us = 20;
  int half_reset = 0;
  int weak_overlap = 0;

  // Each of these faults hits every Nth chain that a core starts. 0 means never.
  int lost_interrupts = 0;
  int hangs = 0;
  int late_ends = 0;
  int dma_errors = 0;
  int faults = 0;

  // These count down as they happen.
  int stray_interrupts = 0;
  int failed_enable = 0;
};

}  // namespace rocket::soc::rk3576
