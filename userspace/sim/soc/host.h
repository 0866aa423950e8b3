// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>

#include "userspace/base/bytes.h"

namespace rocket::soc {

// The machine around the SoC's blocks: QEMU, or a test.
class Host {
 public:
  virtual ~Host() = default;

  // These access physical memory, and return false if there is none at that address.
  virtual bool Read(uint64_t address, ByteSpan bytes) = 0;
  virtual bool Write(uint64_t address, ByteView bytes) = 0;

  virtual int64_t Nanoseconds() const { return 0; }
  virtual void SetInterrupt(int spi, bool level) = 0;
  // Asks for one call of Soc::Tick(), in place of any earlier request.
  virtual void TickIn(int64_t nanoseconds) = 0;

  // Reports that the software did something that would crash, hang or corrupt a board.
  virtual void Violation(const std::string& message) = 0;
  // Reports a hazard that a job met, or why it stalled. The driver cannot learn either.
  virtual void Note(const std::string& message) = 0;
};

}  // namespace rocket::soc
