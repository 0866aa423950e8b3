// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/common/mapped_core.h"
#include "userspace/sim/common/misbehaviour.h"
#include "userspace/sim/rk3588/task.h"

namespace rocket::sim::rk3588 {

// The cores share nothing of the chip. This is only for the sim's settings.
struct SharedSettings {
  Assumptions assumptions{Questions()};
  Harm harm;
  std::vector<const MappedCore*> cores;
};

class Core final : public MappedCore {
 public:
  Core(Bus& bus, SharedSettings& shared)
      : bus_(bus), shared_(shared), number_(shared.cores.size()) {
    shared.cores.push_back(this);
  }

  std::optional<uint32_t> ReadRegister(uint32_t offset) const override;
  bool WriteRegister(uint32_t offset, uint32_t value) override;
  bool running() const override {
    return state_.phase == Phase::kFetch || state_.phase == Phase::kCompute;
  }
  void Step() override;
  bool interrupt() const override { return (state_.events & state_.enabled_events) != 0; }
  const std::vector<std::string>& remarks() const override { return state_.remarks; }
  uint32_t blocks() const override { return state_.blocks; }
  std::optional<int> window() const override { return std::nullopt; }
  void FailTransfer() override;
  void Reset() override { state_ = {}; }

  // A stalled core stays so until it is reset. A real one does not tell how far it got.
  bool stalled() const { return state_.phase == Phase::kStalled; }
  size_t tasks_finished() const { return state_.finished; }
  // A table does not outlast its job.
  void ForgetTables() { state_.tables = {}; }

 private:
  enum class Phase { kIdle, kFetch, kCompute, kStalled };

  struct State {
    Phase phase = Phase::kIdle;
    std::optional<uint32_t> task_address;
    uint32_t amounts = 0, task_con = 0, enabled_events = 0, events = 0;
    uint32_t task_count = 0, finished = 0, blocks = 0;
    int group = 0;
    bool harmed = false;
    size_t words_hash = 0;
    Registers registers;
    LookupTables tables;
    std::vector<std::string> remarks;
  };

  void FetchTask();
  void Apply(hw::Command command);
  void ComputeTask();
  void ApplyBreakages(Task& task);
  void Remark(const std::string& text);

  Bus& bus_;
  SharedSettings& shared_;
  int number_;
  State state_;
};

}  // namespace rocket::sim::rk3588
