// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rocket::sim {

// One NPU core as its driver sees it: the PC's registers, an interrupt line, and memory accesses.
class MappedCore {
 public:
  virtual ~MappedCore() = default;

  // The CPU reaches a register by its offset. An access that the sim does not know fails.
  virtual std::optional<uint32_t> ReadRegister(uint32_t offset) const = 0;
  virtual bool WriteRegister(uint32_t offset, uint32_t value) = 0;

  // The core has no clock: while it is running, each Step() fetches a task or computes it.
  virtual bool running() const = 0;
  virtual void Step() = 0;
  virtual bool interrupt() const = 0;

  // Returns the hazards that the latest chain met, and why it stalled. A real core does not tell.
  virtual const std::vector<std::string>& remarks() const = 0;

  // These return the blocks that the chain's latest task enabled, and the window of a shared
  // convolution buffer that it used, if any.
  virtual uint32_t blocks() const = 0;
  virtual std::optional<int> window() const = 0;

  // Stalls the core, and reports a transfer that failed on the bus.
  virtual void FailTransfer() = 0;
  virtual void Reset() = 0;
};

}  // namespace rocket::sim
