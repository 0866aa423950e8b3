// SPDX-License-Identifier: MIT
// The registers that load and use the DPU's lookup table.
#include <bit>

#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {

Task EncodeTableLoad(const npu::TableLoadTask& task) {
  TaskBuilder regs = DpuTask(task.mapped, task.mapped, 1, 1, 16);
  regs.Set(dpu::kBsControl, 0x53);
  regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Set({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch, &rdma::kShiftWordAddress}, 0);
  regs.Set(rdma::kEwFetch, 1);
  regs.Set(dpu::kLutMode, 0x00ff0000);
  Task load = regs.Build(kDpuBlocks);
  const auto write = [&](const hw::Field& field, int value) {
    load.words.push_back(hw::Command{dpu::kBlock.target, field.offset, field.Encode(value)}.word());
  };
  // The table has a lower and an upper half, and both hold the entry for zero.
  for (const int first : {-npu::kLastEntry, 0}) {
    write(dpu::kLutSelect, first < 0 ? 2 : 3);
    for (int i = first; i <= first + npu::kLastEntry; ++i) write(dpu::kLutEntry, task.entry(i));
  }
  return load;
}

std::vector<std::pair<std::vector<const hw::Field*>, int64_t>> TableSettings(
    const npu::TableFunction& entry) {
  using npu::kLastEntry, npu::kTableStep;
  constexpr int kSpan = kLastEntry * kTableStep;
  return {{{&cna::kPointer, &core::kPointer, &dpu::kPointer, &rdma::kPointer}, 0x30},
          {{&dpu::kEwBypass, &dpu::kLutBypass}, 0},
          {{&dpu::kLutMode}, 0x02000006},
          {{&dpu::kLutLowStep, &dpu::kLutHighStep}, std::countr_zero(unsigned{kTableStep})},
          {{&dpu::kLutStart0, &dpu::kLutStart1, &dpu::kLutStart2, &dpu::kLutStart3}, -kSpan},
          {{&dpu::kLutEnd0, &dpu::kLutEnd1, &dpu::kLutEnd2, &dpu::kLutEnd3}, kSpan},
          {{&dpu::kLutBelow, &dpu::kLutBelowLow, &dpu::kLutBelowHigh}, entry(-kLastEntry)},
          {{&dpu::kLutAbove, &dpu::kLutAboveLow, &dpu::kLutAboveHigh}, entry(kLastEntry)},
          {{&rdma::kBnFetch}, 0x1a}};
}

}  // namespace rocket::rk3576
