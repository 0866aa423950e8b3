// SPDX-License-Identifier: MIT
// The part of an RK3576 that the NPU's driver depends on, at its real addresses.
#pragma once

#include <deque>

#include "userspace/base/error.h"
#include "userspace/sim/rk3576/shared_state.h"
#include "userspace/sim/rk3588/core.h"
#include "userspace/sim/soc/rk3576/core_window.h"

namespace rocket::soc::rk3576 {

inline constexpr uint64_t kCruBase = 0x27200000;
inline constexpr uint64_t kPmuBase = 0x27380000;

// This register exists only in the test machine. Bit 0 switches the NPU's rail on, and bits 2:1
// choose among these voltages.
inline constexpr uint64_t kRailRegister = 0x27fe0000;
inline constexpr int kRailMillivolts[] = {750, 800, 850, 725};

class Platform : public Soc {
 public:
  Platform(Host& host, Settings settings);

  std::optional<uint32_t> Read(uint64_t address) override;
  bool Write(uint64_t address, uint32_t value) override;
  void Tick() override;

 private:
  struct Target {
    int core;
    uint32_t offset;
  };

  // Reports a violation, and returns false.
  template <typename... Args>
  bool Refuse(fmt::format_string<Args...> format, Args&&... args) {
    host_.Violation(fmt::format(format, std::forward<Args>(args)...));
    return false;
  }

  // These return nothing, or false, after reporting a violation.
  std::optional<Target> FindCore(uint64_t address);
  bool Reaches(Domain domain, const std::string& what);
  bool ReachesQos(Domain domain, uint64_t address);
  bool WriteCore(Target target, uint32_t value);
  bool WriteControl(char byte);

  bool is_rk3588() const { return settings_.soc == Settings::kRk3588; }
  // The RK3588 has no clocks for its buffers.
  bool BufferClocked() const { return is_rk3588() || cru_.BufferClocked(); }
  void Started(int core);
  void CheckOverlap();
  void CheckFirmwareClock(int64_t hz_before, bool was_powered);
  void ApplyPowerAndResets();
  void RequestTick();
  void UpdateInterrupts();

  Host& host_;
  Settings settings_;
  // The cores use the one of these two that is their chip's.
  sim::rk3576::SharedState shared_{settings_.assumptions};
  sim::rk3588::SharedSettings rk3588_settings_{settings_.assumptions};
  std::deque<CoreWindow> cores_;
  Cru cru_{is_rk3588()};
  Pmu pmu_;
  MaskedRegisters general_;
  std::map<uint64_t, uint32_t> qos_;
  uint32_t rail_ = 1;
  int64_t rail_up_at_ = 0;
  std::string control_text_;
  std::optional<int64_t> top_awake_since_;
  int64_t starts_ = 0;
  bool stray_line_ = false;
  // The address spaces whose jobs have left something in each core, and in the shared buffer.
  std::map<int, uint32_t> core_users_;
  std::optional<uint32_t> buffer_user_;
};

}  // namespace rocket::soc::rk3576
