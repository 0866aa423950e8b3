// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/rk3576/platform.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "userspace/base/error.h"

namespace rocket::soc::rk3576 {
namespace {

constexpr uint64_t kCruBytes = 0x50000;
constexpr uint64_t kPmuBytes = 0x800;
// The general register files, in which the clock driver has a few selectors.
constexpr uint64_t kGeneralBase = 0x26000000;
constexpr uint64_t kGeneralBytes = 0x50000;

// The driver's limit for a task. A late end comes within a few of its timer's ticks of that.
constexpr int64_t kTimeoutNanoseconds = 500'000'000;
constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kStrayNanoseconds = 300'000;
constexpr int64_t kRailRampNanoseconds = 400'000;

std::optional<Domain> QosDomainAt(uint64_t address) {
  switch (address & ~uint64_t{0x1f}) {
    case 0x27f08000:
    case 0x27f08080:
    case 0x27f08100:
    case 0x27f22080:
    case 0x27f22100:
      return kNpuTop;
    case 0x27f20000:
      return kNpu0;
    case 0x27f21000:
      return kNpu1;
    default:
      return std::nullopt;
  }
}

}  // namespace

Platform::Platform(Host& host, Settings settings) : host_(host), settings_(std::move(settings)) {
  for (int i = 0; i < std::ssize(CoresOf(settings_)); ++i) {
    if (i == 0 || settings_.soc == Settings::kRk3588) shared_.push_back({settings_.assumptions});
    cores_.emplace_back(host, shared_.back(), settings_, i);
  }
}

bool Platform::Reaches(Domain domain, const std::string& what) {
  if (!pmu_.Reachable(domain)) {
    host_.Violation(fmt::format("access to {} while its power domain is off or idle", what));
    return false;
  }
  const bool up = rail_ & 1 && host_.Nanoseconds() >= rail_up_at_;
  if (!up) {
    host_.Violation(
        fmt::format("access to {} while the rail is {}", what, rail_ & 1 ? "ramping up" : "off"));
  }
  return up;
}

bool Platform::ReachesQos(Domain domain, uint64_t address) {
  if (!Reaches(domain, fmt::format("the QoS register {:#x}", address))) return false;
  if (!top_awake_since_) return true;
  const int64_t awake = host_.Nanoseconds() - *top_awake_since_;
  if (awake >= int64_t{settings_.settle_us} * 1000) return true;
  host_.Violation(fmt::format("access to a QoS register {} ns after NPUTOP left idle", awake));
  return false;
}

std::optional<Platform::Target> Platform::FindCore(uint64_t address) {
  for (int i = 0; i < std::ssize(cores_); ++i) {
    const CoreLayout& layout = cores_[i].layout();
    if (address - layout.base >= layout.bytes) continue;
    const Target target{i, static_cast<uint32_t>(address - layout.base)};
    const std::string what = fmt::format("{:#x} of core {}", target.offset, i);
    if (!Reaches(layout.domain, what)) return std::nullopt;
    if (cores_[i].IsIommuRegister(target.offset) || cru_.RegistersClocked()) return target;
    host_.Violation(fmt::format("access to {} while its pclk or hclk is gated", what));
    return std::nullopt;
  }
  host_.Violation(fmt::format("access to {:#x}, where nothing is modelled", address));
  return std::nullopt;
}

std::optional<uint32_t> Platform::Read(uint64_t address) {
  if (address - kCruBase < kCruBytes) return cru_.Read(address - kCruBase);
  if (address - kPmuBase < kPmuBytes) return pmu_.Read(address - kPmuBase);
  if (address - kGeneralBase < kGeneralBytes) return general_.Read(address - kGeneralBase);
  if (address == kRailRegister) return rail_;
  if (const std::optional<Domain> domain = QosDomainAt(address)) {
    return ReachesQos(*domain, address) ? std::optional(qos_[address]) : std::nullopt;
  }

  const std::optional<Target> target = FindCore(address);
  if (!target) return std::nullopt;
  const std::optional<uint32_t> value = cores_[target->core].ReadRegister(target->offset);
  if (!value) {
    host_.Violation(fmt::format("read of {:#x} of core {}, which is no known register",
                                target->offset, target->core));
  }
  return value;
}

bool Platform::Write(uint64_t address, uint32_t value) {
  if (address - kCruBase < kCruBytes) {
    cru_.Write(address - kCruBase, value);
  } else if (address - kPmuBase < kPmuBytes) {
    WritePmu(address - kPmuBase, value);
  } else if (address - kGeneralBase < kGeneralBytes) {
    general_.Write(address - kGeneralBase, value);
  } else if (address == kRailRegister) {
    WriteRail(value);
  } else if (address == kControlPort) {
    return WriteControl(static_cast<char>(value));
  } else if (const std::optional<Domain> domain = QosDomainAt(address)) {
    if (!ReachesQos(*domain, address)) return false;
    qos_[address] = value;
  } else {
    const std::optional<Target> target = FindCore(address);
    if (!target || !WriteCore(*target, value)) return false;
  }
  ApplyPowerAndResets();
  UpdateInterrupts();
  return true;
}

void Platform::WriteRail(uint32_t value) {
  if (value & ~rail_ & 1) rail_up_at_ = host_.Nanoseconds() + kRailRampNanoseconds;
  if (rail_ & ~value & 1) host_.Note("the rail went off");
  rail_ = value;
}

void Platform::WritePmu(uint32_t offset, uint32_t value) {
  const bool was_awake = pmu_.Reachable(kNpuTop);
  pmu_.Write(offset, value);
  if (!was_awake && pmu_.Reachable(kNpuTop)) top_awake_since_ = host_.Nanoseconds();
}

bool Platform::WriteControl(char byte) {
  if (byte != 0) {
    control_text_ += byte;
    return true;
  }
  try {
    settings_.Change(std::exchange(control_text_, {}));
  } catch (const Error& error) {
    host_.Violation(error.what());
    return false;
  }
  RequestTick();
  return true;
}

bool Platform::WriteCore(Target target, uint32_t value) {
  CoreWindow& core = cores_[target.core];
  // A board drops these without a sign.
  if (core.IsIommuRegister(target.offset) && !BufferClocked()) return true;

  const bool was_running = core.running();
  if (!core.WriteRegister(target.offset, value)) {
    host_.Violation(
        fmt::format("core {} does not take {:#x} at {:#x} now", target.core, value, target.offset));
    return false;
  }
  if (core.running() && !was_running) Started(target.core);
  return true;
}

void Platform::Started(int core) {
  const uint32_t user = cores_[core].address_space();
  const bool checks_buffer = settings_.isolation == Settings::kAll && shared_.size() == 1;
  if (settings_.isolation != Settings::kOff &&
      core_users_.emplace(core, user).first->second != user) {
    host_.Violation(fmt::format("core {} starts on another address space's registers", core));
  } else if (checks_buffer && buffer_user_.value_or(user) != user) {
    host_.Violation(fmt::format("core {} starts on another address space's buffer", core));
  }
  core_users_[core] = user;
  buffer_user_ = user;

  ++starts_;
  const auto hits = [&](int every) { return every != 0 && starts_ % every == 0; };
  const int64_t late = host_.Nanoseconds() + kTimeoutNanoseconds + starts_ * 7 % 24 * kMillisecond;
  cores_[core].Inject({.silent = hits(settings_.lost_interrupts),
                       .hangs = hits(settings_.hangs),
                       .dma_error = hits(settings_.dma_errors),
                       .faults = hits(settings_.faults),
                       .held_until = hits(settings_.late_ends) ? late : 0});
  RequestTick();
}

// Reports jobs that overlap in a way that no board is known to survive. The cores themselves
// simulate the corruption.
void Platform::CheckOverlap() {
  if (shared_.size() > 1) return;
  const sim::rk3576::Core& first = cores_[0].core();
  const sim::rk3576::Core& second = cores_[1].core();
  if (!first.running() || !second.running() || first.blocks() == 0 || second.blocks() == 0) return;
  if (!first.window() || !second.window() || first.window() == second.window()) {
    host_.Violation("both cores run at once, and not in two windows of the convolution buffer");
  }
}

void Platform::ApplyPowerAndResets() {
  for (int i = 0; i < std::ssize(cores_); ++i) {
    CoreWindow& core = cores_[i];
    const std::vector<Line>& resets = core.layout().resets;
    if (!pmu_.Powered(core.layout().domain) || !(rail_ & 1)) {
      if (core.running())
        host_.Violation(fmt::format("core {} lost power in the middle of a job", i));
      core.PowerOff();
      core_users_.erase(i);
    } else if (std::all_of(resets.begin(), resets.end(),
                           [&](Line one) { return cru_.IsSet(one); })) {
      core.Reset();
      core_users_.erase(i);
    }
  }
  if (pmu_.Powered(kNpuTop) && rail_ & 1) return;
  for (sim::rk3576::SharedState& shared : shared_) shared.PowerOff();
  buffer_user_.reset();
}

void Platform::RequestTick() {
  std::optional<int64_t> soonest;
  if (settings_.stray_interrupts > 0 || stray_line_) soonest = kStrayNanoseconds;
  for (const CoreWindow& core : cores_) {
    if (const auto wait = core.NextStepIn()) soonest = std::min(*wait, soonest.value_or(*wait));
  }
  if (soonest) host_.TickIn(*soonest);
}

void Platform::Tick() {
  const bool weak = settings_.weak_overlap && cores_[0].running() && cores_[1].running() &&
                    cru_.NpuHz() > 700'000'000 && kRailMillivolts[rail_ >> 1 & 3] < 800;
  for (CoreWindow& core : cores_) {
    // Without its clocks a core just waits, as on a board.
    if (BufferClocked() && !cru_.IsSet(core.layout().gate)) core.Step(weak);
  }
  CheckOverlap();
  stray_line_ = !stray_line_ && settings_.stray_interrupts > 0;
  settings_.stray_interrupts -= stray_line_;
  RequestTick();
  UpdateInterrupts();
}

void Platform::UpdateInterrupts() {
  for (const CoreWindow& core : cores_) {
    host_.SetInterrupt(core.layout().interrupt, core.interrupt() || stray_line_);
  }
}

}  // namespace rocket::soc::rk3576
