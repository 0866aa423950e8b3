// SPDX-License-Identifier: MIT
// The part of a SoC that the NPU's driver depends on, as the test machine sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "userspace/base/bytes.h"

namespace rocket::soc {

// This register exists only in the test machine. It takes a list of settings to change, a byte at a
// time, and then a 0.
inline constexpr uint64_t kControlPort = 0x27ff0000;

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

class Soc {
 public:
  virtual ~Soc() = default;

  // These are the CPU's accesses. One that fails is a bus error, and has been reported as a
  // violation.
  virtual std::optional<uint32_t> Read(uint64_t address) = 0;
  virtual bool Write(uint64_t address, uint32_t value) = 0;

  // Moves each running core on by a step.
  virtual void Tick() = 0;
};

// `settings` is a list such as "lost-interrupts=7,hangs=3". docs/test-machine.md explains each.
std::unique_ptr<Soc> MakeSoc(Host& host, std::string_view settings);

}  // namespace rocket::soc
