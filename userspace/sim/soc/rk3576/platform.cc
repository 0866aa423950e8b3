// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/rk3576/platform.h"

#include "userspace/sim/rk3576/core.h"

#include <algorithm>
#include <utility>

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

std::span<const CoreLayout> CoresOf(const Settings& settings) {
  static const CoreLayout rk3576[] = {
      {0x27700000, 0x8000, 247, {0x2000, 0x2100}, kNpu0, {0x870, 9}, {{0xa70, 9}}},
      {0x27708000, 0x8000, 248, {0x2000, 0x2100}, kNpu1, {0x874, 0}, {{0xa74, 0}}},
  };
  // It borrows the RK3576's clock and power units, which the NPU's driver cannot tell from its own.
  // As on the real one, the first core's domain holds the others'. See dts/test-machine-rk3588.dts.
  static const CoreLayout rk3588[] = {
      {0x27ab0000, 0x10000, 110, {0x9000, 0xa000}, kNpuTop, {0x880, 0}, {{0xa80, 0}, {0xa80, 12}}},
      {0x27ac0000, 0x10000, 111, {0xa000}, kNpu0, {0x870, 9}, {{0xa70, 9}, {0xa70, 11}}},
      {0x27ad0000, 0x10000, 112, {0xa000}, kNpu1, {0x874, 0}, {{0xa74, 0}, {0xa74, 2}}},
  };
  if (settings.soc == Settings::kRk3588) return rk3588;
  return rk3576;
}

// Returns the power domain of the QoS register at `address`, if there is one.
std::optional<Domain> QosDomainAt(uint64_t address) {
  static const std::map<uint64_t, Domain> blocks = {
      {0x27f08000, kNpuTop}, {0x27f08080, kNpuTop}, {0x27f08100, kNpuTop}, {0x27f22080, kNpuTop},
      {0x27f22100, kNpuTop}, {0x27f20000, kNpu0},   {0x27f21000, kNpu1}};
  const auto block = blocks.find(address & ~uint64_t{0x1f});
  return block == blocks.end() ? std::nullopt : std::optional(block->second);
}

}  // namespace

Platform::Platform(Host& host, Settings settings) : host_(host), settings_(std::move(settings)) {
  const auto make = [this](sim::Bus& bus) -> std::unique_ptr<sim::MappedCore> {
    if (is_rk3588()) return std::make_unique<sim::rk3588::Core>(bus, rk3588_settings_);
    return std::make_unique<sim::rk3576::Core>(bus, shared_);
  };
  for (int i = 0; i < std::ssize(CoresOf(settings_)); ++i)
    cores_.emplace_back(host, make, settings_, i, CoresOf(settings_)[i]);
}

bool Platform::Reaches(Domain domain, const std::string& what) {
  if (!pmu_.Reachable(domain))
    return Refuse("access to {} while its power domain is off or idle", what);
  if (!(rail_ & 1)) return Refuse("access to {} while the rail is off", what);
  return host_.Nanoseconds() >= rail_up_at_ ||
         Refuse("access to {} while the rail is ramping up", what);
}

bool Platform::ReachesQos(Domain domain, uint64_t address) {
  if (!Reaches(domain, fmt::format("the QoS register {:#x}", address))) return false;
  if (!top_awake_since_) return true;
  const int64_t awake = host_.Nanoseconds() - *top_awake_since_;
  if (awake >= int64_t{settings_.settle_us} * 1000) return true;
  return Refuse("access to a QoS register {} ns after NPUTOP left idle", awake);
}

std::optional<Platform::Target> Platform::FindCore(uint64_t address) {
  for (int i = 0; i < std::ssize(cores_); ++i) {
    const CoreLayout& layout = cores_[i].layout();
    if (address - layout.base >= layout.bytes) continue;
    const Target target{i, static_cast<uint32_t>(address - layout.base)};
    const std::string what = fmt::format("{:#x} of core {}", target.offset, i);
    if (!Reaches(layout.domain, what)) return std::nullopt;
    if (cores_[i].IsIommuRegister(target.offset) || cru_.RegistersClocked()) return target;
    Refuse("access to {} while its pclk or hclk is gated", what);
    return std::nullopt;
  }
  Refuse("access to {:#x}, where nothing is modelled", address);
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
  if (!value)
    Refuse("read of {:#x} of core {}, which is no known register", target->offset, target->core);
  return value;
}

bool Platform::Write(uint64_t address, uint32_t value) {
  const int64_t hz = cru_.NpuHz();
  const bool was_powered = pmu_.Powered(kNpuTop);
  if (address - kCruBase < kCruBytes) {
    cru_.Write(address - kCruBase, value);
  } else if (address - kPmuBase < kPmuBytes) {
    const bool was_awake = pmu_.Reachable(kNpuTop);
    pmu_.Write(address - kPmuBase, value);
    if (!was_awake && pmu_.Reachable(kNpuTop)) top_awake_since_ = host_.Nanoseconds();
  } else if (address - kGeneralBase < kGeneralBytes) {
    general_.Write(address - kGeneralBase, value);
  } else if (address == kRailRegister) {
    if (value & ~rail_ & 1) rail_up_at_ = host_.Nanoseconds() + kRailRampNanoseconds;
    if (rail_ & ~value & 1) host_.Note("the rail went off");
    rail_ = value;
  } else if (address == kControlPort) {
    return WriteControl(static_cast<char>(value));
  } else if (const std::optional<Domain> domain = QosDomainAt(address)) {
    if (!ReachesQos(*domain, address)) return false;
    qos_[address] = value;
  } else {
    const std::optional<Target> target = FindCore(address);
    if (!target || !WriteCore(*target, value)) return false;
  }
  if (is_rk3588()) CheckFirmwareClock(hz, was_powered);
  ApplyPowerAndResets();
  UpdateInterrupts();
  return true;
}

bool Platform::WriteControl(char byte) {
  if (byte != 0) {
    control_text_ += byte;
    return true;
  }
  try {
    settings_.Change(std::exchange(control_text_, {}));
  } catch (const Error& error) {
    return Refuse("{}", error.what());
  }
  RequestTick();
  return true;
}

bool Platform::WriteCore(Target target, uint32_t value) {
  CoreWindow& core = cores_[target.core];
  // A board silently drops writes to the IOMMU while the buffer's clocks are gated.
  if (core.IsIommuRegister(target.offset) && !BufferClocked()) return true;

  const bool was_running = core.running();
  if (!core.WriteRegister(target.offset, value)) {
    return Refuse("core {} does not take {:#x} at {:#x} now", target.core, value, target.offset);
  }
  if (core.running() && !was_running) Started(target.core);
  return true;
}

void Platform::Started(int core) {
  const uint32_t user = cores_[core].address_space();
  const bool checks_buffer = settings_.isolation == Settings::kAll && !is_rk3588();
  if (settings_.isolation != Settings::kOff &&
      core_users_.emplace(core, user).first->second != user) {
    Refuse("core {} starts on another address space's registers", core);
  } else if (checks_buffer && buffer_user_.value_or(user) != user) {
    Refuse("core {} starts on another address space's buffer", core);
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
  if (is_rk3588()) return;
  const sim::MappedCore& first = cores_[0].core();
  const sim::MappedCore& second = cores_[1].core();
  if (first.running() && second.running() && first.window() && first.window() == second.window())
    Refuse("both cores run at once in one window of the convolution buffer");
}

// Above its resting rate, an RK3588's clock comes from inside the NPU's own power domain (K18).
void Platform::CheckFirmwareClock(int64_t hz_before, bool was_powered) {
  if (pmu_.Powered(kNpuTop)) return;
  if (cru_.NpuHz() != hz_before) Refuse("K18: the clock was set while the NPU was off");
  if (was_powered && cru_.NpuHz() > Cru::kRestingHz)
    Refuse("K18: the NPU went off with its clock raised");
}

void Platform::ApplyPowerAndResets() {
  for (int i = 0; i < std::ssize(cores_); ++i) {
    CoreWindow& core = cores_[i];
    const auto asserted = [&](Line reset) { return cru_.IsSet(reset); };
    const bool off = !pmu_.Powered(core.layout().domain) || !(rail_ & 1);
    if (!off && !std::ranges::all_of(core.layout().resets, asserted)) continue;
    if (off && core.running()) Refuse("core {} lost power in the middle of a job", i);
    core.Reset(off);
    core_users_.erase(i);
  }
  if (pmu_.Powered(kNpuTop) && rail_ & 1) return;
  if (!is_rk3588()) shared_.PowerOff();
  rk3588_settings_.harm = {};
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
