// SPDX-License-Identifier: MIT
// Where each core of a SoC lies, and what it is wired to.
#pragma once

#include <span>
#include <vector>

#include "userspace/sim/soc/rk3576/cru.h"
#include "userspace/sim/soc/rk3576/pmu.h"
#include "userspace/sim/soc/rk3576/settings.h"

namespace rocket::soc::rk3576 {

inline constexpr uint64_t kNpuBase = 0x27700000;
inline constexpr int kFirstInterrupt = 247;

struct CoreLayout {
  uint64_t base;
  uint32_t bytes;
  int interrupt;
  std::vector<uint32_t> banks;  // The offsets of its IOMMU's banks.
  Domain domain;
  Line gate;
  std::vector<Line> resets;  // It is reset when all of them are asserted.
};

std::span<const CoreLayout> CoresOf(const Settings& settings);

}  // namespace rocket::soc::rk3576
