// SPDX-License-Identifier: MIT
// A simulated NPU of any chip, along with the little that a driver does to run tasks on it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "userspace/hw/chip.h"
#include "userspace/sim/common/assumptions.h"
#include "userspace/sim/common/bus.h"

namespace rocket::sim {

// How a chain of tasks has ended.
struct ChainEnd {
  bool stalled;
  size_t tasks_finished;  // It is set only if the chain stalled.
  bool interrupted;
  std::vector<std::string> remarks;  // The hazards that it met, and why it stalled.
};

class Npu {
 public:
  virtual ~Npu() = default;

  // Starts `count` linked tasks on an idle core.
  virtual void Start(int index, hw::TaskLocation first, size_t count) = 0;
  // Has the core fetch or compute one task, and returns nothing while the chain goes on. After a
  // stall it resets the core and cycles the power, as the driver does.
  virtual std::optional<ChainEnd> Step(int index) = 0;
  // Tells the core that its job is over, however many chains that had.
  virtual void EndJob(int /*index*/) {}

  // Cycles the power of an NPU whose cores are idle.
  virtual void PowerCycle() = 0;
};

std::span<const Question> QuestionsFor(const hw::Chip& chip);
std::unique_ptr<Npu> MakeNpu(const hw::Chip& chip, Bus& bus, const Assumptions& assumptions);

}  // namespace rocket::sim
