// SPDX-License-Identifier: MIT
// The power management unit, for the NPU's four domains. A request takes effect at once.
#pragma once

#include "userspace/sim/soc/masked_registers.h"

namespace rocket::soc {

// Starts with every domain on, as U-Boot leaves them.
class Pmu {
 public:
  uint32_t Read(uint32_t offset) const;
  void Write(uint32_t offset, uint32_t value) { registers_.Write(offset, value); }

  // The core's domain and both above it are on.
  bool Powered(int core) const;
  // It is powered, and no bus on the way to it is held idle.
  bool Reachable(int core) const;

 private:
  // A pair of control registers, as the one word in which their status reads.
  uint32_t Pair(uint32_t offset) const {
    return registers_.Read(offset) | registers_.Read(offset + 4) << 16;
  }

  MaskedRegisters registers_;
};

}  // namespace rocket::soc
