// SPDX-License-Identifier: MIT
// The part of an RK3576 that the NPU's driver depends on, at its real addresses.
#pragma once

#include <array>

#include "userspace/sim/soc/core_window.h"
#include "userspace/sim/soc/cru.h"
#include "userspace/sim/soc/pmu.h"

namespace rocket::soc {

inline constexpr uint64_t kCruBase = 0x27200000;
inline constexpr uint64_t kPmuBase = 0x27380000;
inline constexpr uint64_t kNpuBase = 0x27700000;
inline constexpr int kFirstInterrupt = 247;

class Soc {
 public:
  explicit Soc(Host& host, sim::Assumptions assumptions = {})
      : host_(host),
        chip_{std::move(assumptions)},
        cores_{CoreWindow(host, chip_, 0), CoreWindow(host, chip_, 1)} {}

  // A CPU access. One that fails is a bus error, and has been reported as a violation.
  std::optional<uint32_t> Read(uint64_t address);
  bool Write(uint64_t address, uint32_t value);

  // Moves each running core on by a step.
  void Tick();

 private:
  struct Target {
    int core;
    uint32_t offset;
  };

  // Empty, after a violation, unless `address` is in the window of a core that can answer.
  std::optional<Target> FindCore(uint64_t address);
  bool WriteCore(Target target, uint32_t value);
  void ApplyPowerAndResets();
  void UpdateInterrupts();

  Host& host_;
  sim::Chip chip_;
  Cru cru_;
  Pmu pmu_;
  MaskedRegisters general_;
  std::array<CoreWindow, 2> cores_;
};

}  // namespace rocket::soc
