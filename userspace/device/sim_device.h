// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/device/device.h"

namespace rocket {

// Opens the sim, which runs in this process. `settings` may start with the name of a chip, and may
// have "driver=mainline". The others are those of sim::Assumptions.
std::unique_ptr<Device> OpenSimDevice(const std::string& settings = "");

// Some bytes of an NPU's address space.
struct MemoryRegion {
  uint32_t address;
  Bytes contents;
  std::string name;
};

// Runs a job of any device on a new sim, in `memory`, which must hold the command words too. The
// job's core and buffers do not matter.
JobResult Emulate(const hw::Chip& chip, const Job& job, std::vector<MemoryRegion>& memory);

}  // namespace rocket
