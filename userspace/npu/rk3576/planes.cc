// SPDX-License-Identifier: MIT
// Tasks of the DPU alone that know a cube's groups: arithmetic in fp16, broadcasts, the conversion
// from int8, and nearest-neighbour resizing.
#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {
namespace {

using npu::PlaneTask;

// The first stage passes its input on as it is.
void SetPlainFirstStage(TaskBuilder& regs) {
  regs.Set(dpu::kBsControl, 0x53);
  regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Set({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch, &rdma::kShiftWordAddress}, 0);
  regs.Set(rdma::kEwFetch, 1);
}

void SetWork(TaskBuilder& regs, const PlaneTask& task, const PlaneTask::Arithmetic& work,
             BufferRef /*constants*/) {
  SetPlainFirstStage(regs);
  SetHalfPrecision(regs);
  SetHalfCombination(regs, work.function, work.clamp);
  regs.Set(rdma::kEwFetch, task.broadcast ? 0x48 : 0x40000048);
}

void SetWork(TaskBuilder& regs, const PlaneTask& /*task*/, const PlaneTask::OfInt8& function,
             BufferRef constants) {
  SetInt8Arithmetic(regs, *function, constants);
  regs.Set(rdma::kEwFetch, 0x44);
}

void SetWork(TaskBuilder& regs, const PlaneTask& task, const PlaneTask::Widening& work,
             BufferRef constants) {
  constexpr int kExponent = 14;
  SetPlainFirstStage(regs);
  regs.Set(dpu::kOutputPrecision, kFp16Code);
  // Each atom that it reads becomes two.
  regs.Set(dpu::kWriterMode, 0x700);
  regs.Set(dpu::kOwSrc, 1);
  regs.Set(dpu::kSizeE0, 4);
  regs.Set(dpu::kPassGroups, 2);
  regs.Set(dpu::kLastPassGroups, task.channels % kGroupChannels == 0 ? 2 : 1);
  regs.Set(dpu::kPassJump, 2 * task.output.stride - int64_t{task.width} * task.height);
  SetSecondStage(regs, 0x920);
  regs.Set(rdma::kBnFetch, 2);
  regs.SetAddress(rdma::kBnConstantsAddress, constants);
  regs.Set(rdma::kEwFetch, 0x41);
  SetResult(regs, {{work.scale.value, work.scale.shift - kExponent}, 1});
  regs.Set(dpu::kOutputExponent, kExponent);
}

void SetWork(TaskBuilder& /*regs*/, const PlaneTask& /*task*/, const PlaneTask::Copy& /*work*/,
             BufferRef /*constants*/) {
  Fail(ErrorKind::kInternal, "this chip copies with a convolution");
}

}  // namespace

Task EncodePlanes(const PlaneTask& task, BufferRef constants) {
  const int64_t pixels = int64_t{task.width} * task.height;
  TaskBuilder regs =
      DpuTask(task.first.start, task.output.start, task.width, task.height, task.channels);
  regs.Set(dpu::kGroupStride, task.output.stride);
  regs.Set(dpu::kPassJump, task.output.stride - pixels);
  regs.Set(rdma::kPassJump, task.first.stride - pixels);
  if (task.second) {
    regs.SetAddress(rdma::kEwAddress, task.second->start);
    regs.Set(rdma::kEwGroupStride, task.second->stride);
    regs.Set(rdma::kEwPassJump, task.broadcast ? 0 : task.second->stride - pixels);
  }
  std::visit([&](const auto& work) { SetWork(regs, task, work, constants); }, task.work);
  return regs.Build(kDpuBlocks);
}

// The DPU reads a quarter of an atom at a time, and writes each several times over.
Task EncodeEnlargement(const npu::EnlargeTask& task) {
  const int width = task.factor * task.width, more = task.factor - 1, gap = more * width;
  TaskBuilder regs = DpuTask(task.input.start, task.output, width, task.height, kGroupChannels);
  SetPlainFirstStage(regs);
  regs.Set(rdma::kWidth, task.width);
  regs.Set(rdma::kChannels, 4);
  regs.Set(rdma::kPassJump, task.input.stride - int64_t{task.width} * task.height);
  regs.Set(rdma::kInputPrecision, 4);
  regs.Set(rdma::kRepeat, 0x1000 + 0x249 * more);
  regs.Set(dpu::kGroupStride, width);
  regs.Set(dpu::kRowGap, int64_t{gap} * 0x10001);
  regs.Set(dpu::kPassJump, RoundUp(gap, 4));
  regs.Set(dpu::kWriterMode, (kGroupChannels / task.factor - 1) << 8);
  // The low byte of BS_OW_CFG has `more` in both of its halves.
  regs.Set(dpu::kOwSrc, more & 1);
  regs.Set(dpu::kOdBypass, more >> 1 & 1);
  regs.Set(dpu::kSizeE0, more >> 2 | (more & 1) << 2);
  regs.Set(dpu::kSizeE1, more >> 1);
  regs.Set(dpu::kLastPassGroups, task.factor);
  return regs.Build(kDpuBlocks);
}

}  // namespace rocket::rk3576
