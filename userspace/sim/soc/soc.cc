// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/soc.h"

#include <fmt/core.h>

namespace rocket::soc {
namespace {

constexpr uint64_t kCruBytes = 0x50000;
constexpr uint64_t kPmuBytes = 0x800;
// The general register files, in which the clock driver has a few selectors.
constexpr uint64_t kGeneralBase = 0x26000000;
constexpr uint64_t kGeneralBytes = 0x50000;

// Long enough for the driver to see each state of a job. It estimates nothing.
constexpr int64_t kStepNanoseconds = 20'000;

}  // namespace

std::optional<Soc::Target> Soc::FindCore(uint64_t address) {
  if (address - kNpuBase >= cores_.size() * CoreWindow::kBytes) {
    host_.Violation(fmt::format("access to {:#x}, where nothing is modelled", address));
    return std::nullopt;
  }
  const Target target{static_cast<int>((address - kNpuBase) / CoreWindow::kBytes),
                      static_cast<uint32_t>(address % CoreWindow::kBytes)};
  const char* obstacle = nullptr;
  if (!pmu_.Reachable(target.core)) {
    obstacle = "its power domain is off or idle";
  } else if (!CoreWindow::IsIommuRegister(target.offset) && !cru_.RegistersClocked()) {
    obstacle = "its pclk or hclk is gated";
  }
  if (obstacle == nullptr) return target;
  host_.Violation(
      fmt::format("access to {:#x} of core {} while {}", target.offset, target.core, obstacle));
  return std::nullopt;
}

std::optional<uint32_t> Soc::Read(uint64_t address) {
  if (address - kCruBase < kCruBytes) return cru_.Read(address - kCruBase);
  if (address - kPmuBase < kPmuBytes) return pmu_.Read(address - kPmuBase);
  if (address - kGeneralBase < kGeneralBytes) return general_.Read(address - kGeneralBase);

  const std::optional<Target> target = FindCore(address);
  if (!target) return std::nullopt;
  const std::optional<uint32_t> value = cores_[target->core].ReadRegister(target->offset);
  if (!value) {
    host_.Violation(fmt::format("read of {:#x} of core {}, which is no known register",
                                target->offset, target->core));
  }
  return value;
}

bool Soc::Write(uint64_t address, uint32_t value) {
  if (address - kCruBase < kCruBytes) {
    cru_.Write(address - kCruBase, value);
  } else if (address - kPmuBase < kPmuBytes) {
    pmu_.Write(address - kPmuBase, value);
  } else if (address - kGeneralBase < kGeneralBytes) {
    general_.Write(address - kGeneralBase, value);
  } else {
    const std::optional<Target> target = FindCore(address);
    if (!target || !WriteCore(*target, value)) return false;
  }
  ApplyPowerAndResets();
  UpdateInterrupts();
  return true;
}

bool Soc::WriteCore(Target target, uint32_t value) {
  // A board drops these without a sign.
  if (CoreWindow::IsIommuRegister(target.offset) && !cru_.BufferClocked()) return true;

  CoreWindow& core = cores_[target.core];
  const bool was_running = core.running();
  if (!core.WriteRegister(target.offset, value)) {
    host_.Violation(
        fmt::format("core {} does not take {:#x} at {:#x} now", target.core, value, target.offset));
    return false;
  }
  if (core.running() && !was_running) {
    if (cores_[0].running() && cores_[1].running()) {
      host_.Violation("both cores run at once, in the one convolution buffer");
    }
    host_.TickIn(kStepNanoseconds);
  }
  return true;
}

void Soc::ApplyPowerAndResets() {
  for (int i = 0; i < static_cast<int>(cores_.size()); ++i) {
    if (!pmu_.Powered(i) && cores_[i].running()) {
      host_.Violation(fmt::format("core {} lost power in the middle of a job", i));
    }
    if (!pmu_.Powered(i) || cru_.InReset(i)) cores_[i].Reset();
  }
  if (!pmu_.Powered(0) && !pmu_.Powered(1)) chip_.PowerOff();
}

void Soc::Tick() {
  for (int i = 0; i < static_cast<int>(cores_.size()); ++i) {
    // Without its clocks a core just waits, as on a board.
    if (cru_.CoreClocked(i)) cores_[i].Step();
    if (cores_[i].running()) host_.TickIn(kStepNanoseconds);
  }
  UpdateInterrupts();
}

void Soc::UpdateInterrupts() {
  for (int i = 0; i < static_cast<int>(cores_.size()); ++i) {
    host_.SetInterrupt(kFirstInterrupt + i, cores_[i].interrupt());
  }
}

}  // namespace rocket::soc
