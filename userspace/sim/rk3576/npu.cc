// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/kick.h"

namespace rocket::sim {

void Kick(Core& core, hw::TaskLocation first, size_t count) {
  namespace pc = hw::rk3576::pc;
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

bool RunToEnd(Core& core) {
  while (core.running()) core.Step();
  return !core.stalled();
}

}  // namespace rocket::sim
