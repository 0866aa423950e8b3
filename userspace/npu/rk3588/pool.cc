// SPDX-License-Identifier: MIT
// The registers of a pooling task.
#include "userspace/npu/rk3588/tasks.h"

namespace rocket::rk3588 {

Task EncodePool(const npu::PoolTask& task) {
  constexpr int kHalfMinusInfinity = 0xfc00;
  const auto& [y, x] = task.window;
  const npu::PoolTask::Plane &input = task.input, &output = task.output;
  const int columns = input.width - input.first_column;
  const int64_t right = x.Overhang(columns, task.columns),
                bottom = y.Overhang(input.height, output.height);
  TaskBuilder regs;
  regs.Set(ppu::kMethod, task.maximum ? kMaxPooling : kAveragePooling);
  regs.Set({&ppu::kInputWidth, &ppu_rdma::kWidth}, columns + std::min<int64_t>(right, 0));
  regs.Set({&ppu::kInputHeight, &ppu_rdma::kHeight}, input.height + std::min<int64_t>(bottom, 0));
  regs.Set({&ppu::kInputChannels, &ppu::kOutputChannels, &ppu_rdma::kChannels}, task.channels);
  regs.Set(ppu::kOutputWidth, task.columns);
  regs.Set(ppu::kOutputHeight, output.height);
  regs.Set(ppu::kRowGap, output.width - task.columns);

  regs.Set(ppu::kKernelWidth, x.kernel);
  regs.Set(ppu::kKernelHeight, y.kernel);
  regs.Set(ppu::kStrideX, x.stride);
  regs.Set(ppu::kStrideY, y.stride);
  regs.Set(ppu::kReciprocalWidth, task.maximum ? 0 : npu::PoolReciprocal(x));
  regs.Set(ppu::kReciprocalHeight, task.maximum ? 0 : npu::PoolReciprocal(y));
  regs.Set(ppu::kPadLeft, x.pad);
  regs.Set(ppu::kPadTop, y.pad);
  regs.Set(ppu::kPadRight, std::max<int64_t>(right, 0));
  regs.Set(ppu::kPadBottom, std::max<int64_t>(bottom, 0));
  // A maximum is taken to ignore the padding. With the least value it is right even if it does not.
  const int pad = task.half ? kHalfMinusInfinity : task.maximum ? -128 : task.zero_point;
  regs.Set(ppu::kPadValue, pad);
  regs.Set(ppu::kPadSign, pad < 0 ? -1 : 0);

  regs.Set(ppu::kPrecision, task.half ? kFp16 : kInt8);
  regs.Set(ppu_rdma::kElementBytes, task.half ? 2 : 1);
  regs.Set(ppu_rdma::kRowStride, int64_t{input.width} * kAtomBytes);
  regs.Set(ppu_rdma::kGroupStride, input.cube.layout.Offset(0, 1));
  regs.Set(ppu::kGroupStride, output.cube.layout.Offset(0, 1));
  regs.Set(ppu::kGroupAtoms, output.cube.layout.group_stride);
  regs.SetAddress(ppu_rdma::kSourceAddress, input.cube.At(task.image, 0, input.first_column));
  regs.SetAddress(ppu::kOutputAddress, output.cube.At(task.image, 0, output.first_column));
  return regs.Build(kPoolingBlocks);
}

}  // namespace rocket::rk3588
