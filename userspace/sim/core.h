// SPDX-License-Identifier: MIT
// One NPU core as its driver sees it: the PC's registers, an interrupt line, and memory accesses.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "userspace/hw/command.h"
#include "userspace/sim/bus.h"
#include "userspace/sim/task_registers.h"

namespace rocket::sim {

class Core {
 public:
  explicit Core(Bus& bus) : bus_(bus) {}

  // CPU accesses, by offset in the core's window. One that the model does not know fails.
  std::optional<uint32_t> ReadRegister(uint32_t offset) const;
  bool WriteRegister(uint32_t offset, uint32_t value);

  // The core has no clock: while it is running, each Step() fetches a task or computes it.
  bool running() const { return state_.phase == Phase::kFetch || state_.phase == Phase::kCompute; }
  void Step();

  bool interrupt() const { return (state_.events & state_.enabled_events) != 0; }

  // A stalled core stays so until it is reset. Silicon does not say why; the model does.
  bool stalled() const { return state_.phase == Phase::kStalled; }
  const std::string& stall_reason() const { return state_.stall_reason; }

  void Reset() { state_ = {}; }

 private:
  enum class Phase { kIdle, kFetch, kCompute, kStalled };

  struct State {
    Phase phase = Phase::kIdle;
    std::optional<uint32_t> task_address;
    uint32_t amounts = 0;
    uint32_t task_con = 0;
    uint32_t enabled_events = 0;
    uint32_t events = 0;
    uint32_t task_count = 0;
    uint32_t started = 0;
    uint32_t finished = 0;
    int group = 0;
    uint32_t blocks = 0;
    TaskRegisters registers;
    std::string stall_reason;
  };

  void FetchTask();
  void Apply(hw::Command command);
  void ComputeTask();
  void Raise(const hw::Field& event) { state_.events |= event.Encode(1 << state_.group); }

  Bus& bus_;
  State state_;
};

}  // namespace rocket::sim
