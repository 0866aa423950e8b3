// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "userspace/hw/rk3576/command.h"
#include "userspace/sim/common/mapped_core.h"
#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

class Core final : public MappedCore {
 public:
  Core(Bus& bus, SharedState& shared) : bus_(bus), shared_(shared), number_(shared.cores++) {}

  std::optional<uint32_t> ReadRegister(uint32_t offset) const override;
  bool WriteRegister(uint32_t offset, uint32_t value) override;
  bool running() const override {
    return state_.phase == Phase::kFetch || state_.phase == Phase::kCompute;
  }
  void Step() override;
  bool interrupt() const override;
  const std::vector<std::string>& remarks() const override { return state_.remarks; }
  uint32_t blocks() const override { return state_.blocks; }
  std::optional<int> window() const override;
  void FailTransfer() override;
  void Reset() override { state_ = {}; }

  // A stalled core stays so until it is reset.
  bool stalled() const { return state_.phase == Phase::kStalled; }
  // A loss of power ends the harm that a resize does.
  void ForgetResize() { state_.retained.clearings_due = 0; }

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
    bool for_rk3588 = false;
    int window = 0;
    std::shared_ptr<WindowHold> hold;
    std::optional<CarriedHazard> carried;
    bool harmed = false;
    size_t words_hash = 0;
    TaskRegisters registers;
    RetainedState retained;
    std::vector<std::string> remarks;
  };

  void Start();
  void FetchTask();
  void Apply(hw::Command command);
  void LoadTable(hw::Command command);
  void OccupyWindow();
  void ComputeTask();
  void CheckCommonHazards(Task& task) const;
  void RunBlocks(Task& task);
  void Remark(const std::string& text);
  void Raise(const hw::Field& event) { state_.events |= event.Encode(1 << state_.group); }

  Bus& bus_;
  SharedState& shared_;
  int number_;
  State state_;
};

}  // namespace rocket::sim::rk3576
