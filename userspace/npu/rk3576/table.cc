// SPDX-License-Identifier: MIT
#include "userspace/npu/rk3576/table.h"

#include <algorithm>

#include "userspace/npu/rk3576/patch.h"

namespace rocket::npu {
namespace {

namespace dpu = hw::rk3576::dpu;
namespace rdma = hw::rk3576::dpu_rdma;

constexpr int kLastEntry = 512;

}  // namespace

std::function<int(int)> EntriesOf(const Lookup& lookup, const Tensor& input, const Tensor& output) {
  return [table = lookup.table, in = input.Like(), out = output.Like()](int index) {
    const Range range = RangeOf(in.type);
    const uint8_t byte = std::clamp(in.quantization.zero_point() + index, range.min, range.max);
    return (IntegerAt(out.type, table, byte) - out.quantization.zero_point()) * kEntryScale;
  };
}

TaskBuilder DpuTask(BufferRef source, BufferRef output, int width, int height, int channels) {
  TaskBuilder regs;
  regs.Set({&dpu::kInputFromMemory, &dpu::kNarrowToHalf, &rdma::kStandalone, &rdma::kModeBit3}, 1);
  regs.Set({&dpu::kModeBit30, &dpu::kDepthwise, &dpu::kPassJump, &rdma::kModeBit30,
            &rdma::kSourceOff, &rdma::kDepthwise, &rdma::kCoefficientAddress},
           0);
  regs.Set({&dpu::kOwSrc, &dpu::kOdBypass, &dpu::kSizeE0, &dpu::kSizeE1, &dpu::kRgpCounter}, 0);
  regs.Set({&dpu::kLastPassGroups, &dpu::kPassGroups, &dpu::kOutputMultiplier}, 1);
  regs.Set(dpu::kUnknown40c0, 0x04440000);
  regs.Set(dpu::kWriterMode, 0xf00);
  regs.Set({&dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth}, width);
  regs.Set({&dpu::kHeight, &dpu::kWriterHeight, &rdma::kHeight}, height);
  regs.Set({&dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels}, channels);
  regs.Set(dpu::kGroupStride, width * height);
  regs.SetAddress(rdma::kSourceAddress, source);
  regs.SetAddress(dpu::kOutputAddress, output);
  return regs;
}

Task TableLoad(BufferRef mapped, const std::function<int(int)>& entry) {
  TaskBuilder regs = DpuTask(mapped, mapped, 1, 1, 16);
  regs.Set(dpu::kBsControl, 0x53);
  regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Set({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch, &rdma::kShiftWordAddress}, 0);
  regs.Set(rdma::kEwFetch, 1);
  regs.Set(dpu::kLutMode, 0x00ff0000);
  Task task = regs.Build(hw::rk3576::kDpuBlocks);
  const auto write = [&](const hw::Field& field, int value) {
    task.words.push_back(hw::Command{dpu::kBlock.target, field.offset, field.Encode(value)}.word());
  };
  for (const int first : {-kLastEntry, 0}) {
    write(dpu::kLutSelect, first < 0 ? 2 : 3);
    for (int i = first; i <= first + kLastEntry; ++i) write(dpu::kLutEntry, entry(i));
  }
  return task;
}

void UseTable(Task& task, const std::function<int(int)>& entry) {
  constexpr int kReach = kLastEntry * kTableStep;
  PatchField(
      task,
      {&hw::rk3576::cna::kPointer, &hw::rk3576::core::kPointer, &dpu::kPointer, &rdma::kPointer},
      0x30);
  PatchField(task, {&dpu::kEwBypass, &dpu::kLutBypass}, 0);
  PatchField(task, {&dpu::kLutMode}, 0x02000006);
  PatchField(task, {&dpu::kLutLowStep, &dpu::kLutHighStep}, std::countr_zero(unsigned{kTableStep}));
  PatchField(task, {&dpu::kLutStart0, &dpu::kLutStart1, &dpu::kLutStart2, &dpu::kLutStart3},
             -kReach);
  PatchField(task, {&dpu::kLutEnd0, &dpu::kLutEnd1, &dpu::kLutEnd2, &dpu::kLutEnd3}, kReach);
  PatchField(task, {&dpu::kLutBelow, &dpu::kLutBelowLow, &dpu::kLutBelowHigh}, entry(-kLastEntry));
  PatchField(task, {&dpu::kLutAbove, &dpu::kLutAboveLow, &dpu::kLutAboveHigh}, entry(kLastEntry));
  PatchField(task, {&rdma::kBnFetch}, 0x1a);
}

}  // namespace rocket::npu
