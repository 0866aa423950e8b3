// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/npu.h"

namespace rocket::sim::rk3576 {

void StartChain(Core& core, hw::TaskLocation first, size_t count) {
  const auto set = [&](const hw::Field& field, int64_t value, uint32_t other_fields = 0) {
    core.WriteRegister(field.offset, field.Encode(value) | other_fields);
  };
  set(pc::kTaskAddress, first.address);
  set(pc::kWordPairs, DivideUp(first.words, 2));
  set(pc::kEnabledEvents, pc::kDpuDone.mask() | pc::kPpuDone.mask());
  set(pc::kClearedEvents, UINT32_MAX);
  set(pc::kTaskCount, count, pc::kTaskControl.Encode(*pc::kTaskControl.usual));
  set(pc::kStart, 1);
}

std::optional<ChainEnd> TwoCores::Step(int index) {
  Core& core = cores_.at(index);
  core.Step();
  if (core.running()) return std::nullopt;
  ChainEnd end{core.stalled(), 0, !core.stalled() && core.interrupt(), core.remarks()};
  if (!end.stalled) return end;
  end.tasks_finished =
      pc::kTasksFinished.Decode(core.ReadRegister(pc::kTasksFinished.offset).value_or(0));
  core.Reset();
  shared_.PowerOff();
  return end;
}

}  // namespace rocket::sim::rk3576
