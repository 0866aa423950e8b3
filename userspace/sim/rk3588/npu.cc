// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/npu.h"

namespace rocket::sim::rk3588 {

std::span<const Question> Questions() {
  static const Question questions[] = {{"scaled-zero", {"wraps", "zero"}},
                                       {"float-products", {"exact", "differ"}}};
  return questions;
}

void ThreeCores::Start(int index, hw::TaskLocation first, size_t count) {
  const auto set = [&](const hw::Field& field, int64_t value, uint32_t other_fields = 0) {
    cores_.at(index).WriteRegister(field.offset, field.Encode(value) | other_fields);
  };
  set(pc::kTaskAddress, first.address);
  set(pc::kWordPairs, DivideUp(first.words, 2));
  set(pc::kEnabledEvents, pc::kDpuDone.mask() | pc::kPpuDone.mask());
  set(pc::kClearedEvents, UINT32_MAX);
  set(pc::kTaskCount, count, pc::kTaskControl.Encode(pc::kTaskControl.usual.value()));
  set(pc::kStart, 1);
}

std::optional<ChainEnd> ThreeCores::Step(int index) {
  Core& core = cores_.at(index);
  core.Step();
  if (core.running()) return std::nullopt;
  ChainEnd end{core.stalled(), core.tasks_finished(), core.interrupt(), core.remarks()};
  if (end.stalled) core.Reset();
  return end;
}

void ThreeCores::PowerCycle() {
  shared_.harm = {};
  for (Core& core : cores_) core.Reset();
}

}  // namespace rocket::sim::rk3588
