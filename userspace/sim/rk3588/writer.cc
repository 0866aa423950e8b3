// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/writer.h"

#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3588 {

void Writer::Write(int group, int64_t address, ByteSpan plane) const {
  const bool damaged = task.effects.damages();
  if (!damaged && row_gap == 0) return WriteOutput(task.bus, address, plane);
  const size_t row_bytes = size_t{16} * width;
  for (int y = 0; y < height; ++y, address += 16 * (width + row_gap)) {
    const ByteSpan row = plane.subspan(y * row_bytes, row_bytes);
    const Bytes before = damaged ? Fetch(task.bus, "output", address, row_bytes) : Bytes();
    for (size_t i = 0; i < before.size(); ++i) {
      const Outcome outcome =
          task.effects.OutcomeOf((16 * group + i % 16) / element_bytes, y, i / 16);
      if (outcome == Outcome::kUnwritten) row[i] = before[i];
      if (outcome == Outcome::kWrong) row[i] ^= 0x2b + i % 16;
    }
    WriteOutput(task.bus, address, row);
  }
}

}  // namespace rocket::sim::rk3588
