// SPDX-License-Identifier: MIT
// The power management unit, for the NPU's four domains. A request takes effect at once.
#pragma once

#include "userspace/sim/soc/masked_registers.h"

namespace rocket::soc::rk3576 {

// The control bits of a power domain, together with those of the domains that contain it.
struct Domain {
  uint32_t power;
  uint32_t idle;
};
inline constexpr Domain kNpuTop{1 << 0 | 1 << 22, 0x18};
inline constexpr Domain kNpu0{kNpuTop.power | 1 << 23, kNpuTop.idle | 0x02};
inline constexpr Domain kNpu1{kNpuTop.power | 1 << 24, kNpuTop.idle | 0x04};

// Starts with every domain on, as U-Boot leaves them.
class Pmu {
 public:
  uint32_t Read(uint32_t offset) const;
  void Write(uint32_t offset, uint32_t value) { registers_.Write(offset, value); }

  bool Powered(Domain domain) const;
  // Whether it is powered, and no bus on the way to it is held idle.
  bool Reachable(Domain domain) const;

 private:
  // Joins two control registers into one word, which is how their status reads.
  uint32_t Pair(uint32_t offset) const {
    return registers_.Read(offset) | registers_.Read(offset + 4) << 16;
  }

  MaskedRegisters registers_;
};

}  // namespace rocket::soc::rk3576
