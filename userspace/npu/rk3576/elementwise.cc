// SPDX-License-Identifier: MIT
// Tasks of the DPU alone. Their registers are those that the vendor's compiler uses.
#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {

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

Bytes PackStage(const npu::OperandScale& scale, int slope_shift) {
  const auto& [offset, gain] = scale;
  Bytes block(64);
  for (const size_t slot : {0, 16}) Store<int32_t>(block, slot, offset);
  Store<int32_t>(block, 32, gain.value);
  Store<int32_t>(block, 48, (gain.shift + slope_shift) << 8 | gain.shift);
  return block;
}

void SetInt8Arithmetic(TaskBuilder& regs, const npu::ElementwiseTask::Function& function,
                       BufferRef first_stage) {
  const bool multiplies = function.kind == npu::ElementwiseTask::Function::kMultiply;
  regs.Set(dpu::kBsControl, 0x100012);
  regs.SetAddress(rdma::kShiftWordAddress, first_stage);
  regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, multiplies ? 2 : 0);
  regs.Set(rdma::kBsFetch, multiplies ? 0x02 : 0x1a);
  SetResult(regs, function.result);
  if (function.kind == npu::ElementwiseTask::Function::kLeakyRelu) return;
  SetSecondOperand(regs, function.second);
  regs.Set(dpu::kEwModeLow, multiplies ? 0x0a : 0x20);
  regs.Set(dpu::kEwModeHigh, multiplies ? 0x810f40 : 0x8002c0);
}

Task EncodeElementwise(const npu::ElementwiseTask& task, BufferRef first_stage, BufferRef slope) {
  TaskBuilder regs = DpuTask(task.first, task.output, task.width, task.height, kGroupChannels);
  SetInt8Arithmetic(regs, *task.function, first_stage);
  if (task.second) {
    regs.SetAddress(rdma::kEwAddress, *task.second);
    regs.Set(rdma::kEwGroupStride, task.width * task.height);
    regs.Set(rdma::kEwFetch, 0x40000044);
  } else {
    regs.SetAddress(rdma::kBnConstantsAddress, slope);
    SetSecondStage(regs, 0x402);
    regs.Set(rdma::kBnFetch, 0x18);
  }
  return regs.Build(kDpuBlocks);
}

}  // namespace rocket::rk3576
