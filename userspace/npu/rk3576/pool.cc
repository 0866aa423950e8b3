// SPDX-License-Identifier: MIT
// The registers of a pooling task.
#include <algorithm>

#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {

Task EncodePool(const npu::PoolTask& task) {
  constexpr int kHalfMinusInfinity = 0xfc00;
  const auto& [y, x] = task.window;
  const npu::PoolTask::Plane &input = task.input, &output = task.output;
  const int columns = input.width - input.first_column;
  const int64_t right = x.Overhang(columns, task.columns);
  const int64_t bottom = y.Overhang(input.height, output.height);
  TaskBuilder regs;
  regs.Set(ppu::kMaximum, task.maximum);
  regs.Set({&ppu::kInputWidth, &ppu_rdma::kWidth}, columns + std::min<int64_t>(right, 0));
  regs.Set({&ppu::kInputHeight, &ppu_rdma::kHeight}, input.height + std::min<int64_t>(bottom, 0));
  regs.Set(ppu::kPadLeft, x.pad);
  regs.Set(ppu::kPadTop, y.pad);
  regs.Set(ppu::kPadRight, std::max<int64_t>(right, 0));
  regs.Set(ppu::kPadBottom, std::max<int64_t>(bottom, 0));
  regs.Set({&ppu::kInputChannels, &ppu::kOutputChannels, &ppu_rdma::kChannels}, task.channels);
  regs.Set(ppu::kOutputWidth, task.columns);
  regs.Set(ppu::kRowGap, output.width - task.columns);
  regs.Set(ppu::kOutputHeight, output.height);
  regs.Set(ppu::kKernelWidth, x.kernel);
  regs.Set(ppu::kKernelHeight, y.kernel);
  regs.Set(ppu::kStrideX, x.stride);
  regs.Set(ppu::kStrideY, y.stride);
  regs.Set(ppu::kReciprocalWidth, task.maximum ? 0 : npu::PoolReciprocal(x));
  regs.Set(ppu::kReciprocalHeight, task.maximum ? 0 : npu::PoolReciprocal(y));
  // These are what one to four padded taps add to a sum.
  int taps = 0;
  for (const auto* sum : {&ppu::kPadValue1, &ppu::kPadValue2, &ppu::kPadValue3, &ppu::kPadValue4})
    regs.Set(*sum, task.half ? kHalfMinusInfinity : task.maximum ? -128 : ++taps * task.zero_point);
  regs.Set(ppu_rdma::kRowStrideBytes, input.width * kAtomBytes);
  regs.Set(ppu_rdma::kGroupStrideBytes, input.cube.layout.Offset(0, 1));
  regs.Set(ppu::kGroupStrideBytes, output.cube.layout.Offset(0, 1));
  // The low bits of the copy hold the precision.
  regs.Set(ppu::kGroupStrideCopy, output.cube.layout.Offset(0, 1) + (task.half ? kFp16Code : 0));
  if (task.half) regs.Set(ppu_rdma::kElementBytes, 2);
  regs.SetAddress(ppu_rdma::kSourceAddress, input.cube.At(task.image, 0, input.first_column));
  regs.SetAddress(ppu::kOutputAddress, output.cube.At(task.image, 0, output.first_column));
  return regs.Build(kPoolingBlocks);
}

}  // namespace rocket::rk3576
