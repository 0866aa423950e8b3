// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/mapped_core.h"

namespace rocket::sim::rk3576 {

std::optional<uint32_t> MappedCore::Read(uint32_t offset) const {
  constexpr uint32_t kRk3588TaskStatus = 0x3c;
  const std::optional<uint32_t> value = ReadRegister(offset);
  if (!rk3588_fetcher_) return value;
  const uint32_t status = ReadRegister(pc::kTasksFinished.offset).value_or(0);
  if (offset == kRk3588TaskStatus) return pc::kTasksFinished.Decode(status);
  if (offset == pc::kTasksFinished.offset) return std::nullopt;
  if (!value || (offset != pc::kDpuDone.offset && offset != pc::kPendingEvents.offset))
    return value;
  // On the RK3588, a chain shows no event before its end.
  return *value & (status == 0 ? ~pc::kTaskIssued.mask() : pc::kDmaError.mask());
}

bool MappedCore::Write(uint32_t offset, uint32_t value) {
  constexpr int kRk3588CountBits = 12;
  // On a board, another core's number here makes every task time out.
  const bool is_pointer = offset == cna::kPointer.offset || offset == core::kPointer.offset;
  if (is_pointer && static_cast<int>(value >> 28) != index_) return false;
  if (rk3588_fetcher_ && offset == pc::kTaskCount.offset) {
    value = value >> kRk3588CountBits << pc::kTaskControl.low | value % (1 << kRk3588CountBits);
  }
  return WriteRegister(offset, value);
}

bool MappedCore::InterruptLine() const {
  return rk3588_fetcher_ ? Read(pc::kPendingEvents.offset) != 0u : interrupt();
}

}  // namespace rocket::sim::rk3576
