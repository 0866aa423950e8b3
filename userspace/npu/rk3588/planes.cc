// SPDX-License-Identifier: MIT
// Tasks of the DPU alone. Their registers are those that the vendor's compiler uses.
#include "userspace/npu/rk3588/tasks.h"

namespace rocket::rk3588 {
namespace {

using npu::PlaneTask;

// BS gives (x + offset) * gain.
void SetFirstOperand(TaskBuilder& regs, const npu::OperandScale& scale, bool scales) {
  regs.Set(dpu::kBsControl, kAdds | kNoRelu | (scales ? 0 : kNoMultiply));
  regs.Set(dpu::kBsAddend, scale.offset);
  if (!scales) return;
  regs.Set(dpu::kBsFactor, scale.gain.value);
  regs.Set({&dpu::kBsShift, &dpu::kBsNegativeShift}, scale.gain.shift);
}

void SetWork(TaskBuilder& regs, bool broadcast, const PlaneTask::OfInt8& function) {
  const bool multiplies = function->kind == npu::ElementwiseTask::Function::kMultiply;
  SetFirstOperand(regs, function->first, !multiplies);
  SetInt8Operand(regs, function->second, multiplies, broadcast);
  SetResult(regs, function->result);
}

void SetWork(TaskBuilder& regs, bool broadcast, const PlaneTask::Arithmetic& work) {
  SetHalfPrecision(regs);
  regs.Set(rdma::kWidens, 1);
  SetHalfOperand(regs, work.function, work.clamp, broadcast);
}

// BS scales to whole units of 2^-14, and the last step makes each odd, since it must not be 0
// (K11). Whole steps are exact without either.
void SetWork(TaskBuilder& regs, bool /*broadcast*/, const PlaneTask::Widening& work) {
  constexpr int kUnitShift = 14;
  const bool scales = work.scale.real() != 1;
  SetFirstOperand(regs, {-work.zero_point, {work.scale.value, work.scale.shift - kUnitShift}},
                  scales);
  regs.Set(dpu::kOutputPrecision, kFp16);
  regs.Set(dpu::kNarrowToHalf, 1);
  if (!scales) return;
  SetResult(regs, {{2, 0}, 1});
  regs.Set(dpu::kOutputExponent, kUnitShift + 1);
}

void SetWork(TaskBuilder& regs, bool /*broadcast*/, const PlaneTask::Copy& work) {
  if (!work.result) return;
  SetFirstOperand(regs, {work.offset}, false);
  SetResult(regs, *work.result);
}

}  // namespace

TaskBuilder DpuTask(BufferRef source, BufferRef output, int width, int height, int channels) {
  TaskBuilder regs;
  regs.Set({&dpu::kInputFromMemory, &rdma::kStandalone}, 1);
  regs.Set(rdma::kSourceOff, 0);
  SetDpuSize(regs, width, height, channels);
  SetPasses(regs, 1, int64_t{width} * height);
  regs.SetAddress(rdma::kSourceAddress, source);
  regs.SetAddress(dpu::kOutputAddress, output);
  return regs;
}

Task EncodeElementwise(const npu::ElementwiseTask& task) {
  TaskBuilder regs = DpuTask(task.first, task.output, task.width, task.height, kGroupChannels);
  SetWork(regs, false, task.function);
  regs.SetAddress(rdma::kEwAddress, task.second.value());
  regs.Set(rdma::kEwGroupStride, int64_t{task.width} * task.height * kAtomBytes);
  return regs.Build(kDpuBlocks);
}

Task EncodePlanes(const PlaneTask& task) {
  const int64_t pixels = int64_t{task.width} * task.height;
  // Each atom of int8 becomes two of fp16, and both are written.
  const bool widens = std::holds_alternative<PlaneTask::Widening>(task.work);
  TaskBuilder regs = DpuTask(task.first.start, task.output.start, task.width, task.height,
                             RoundUp(task.channels, widens ? kGroupChannels : 1));
  SetPasses(regs, widens ? 2 : 1, task.output.stride);
  regs.Set(rdma::kGroupGap, (task.first.stride - pixels) * kAtomBytes);
  if (task.second) {
    regs.SetAddress(rdma::kEwAddress, task.second->start);
    regs.Set(rdma::kEwGroupStride, task.second->stride * kAtomBytes);
    regs.Set(rdma::kEwGroupGap, task.broadcast ? 0 : (task.second->stride - pixels) * kAtomBytes);
  }
  std::visit([&](const auto& work) { SetWork(regs, task.broadcast, work); }, task.work);
  return regs.Build(kDpuBlocks);
}

// Each atom is written several times in a row, and each such row is a group of its own.
Task EncodeEnlargement(const npu::EnlargeTask& task) {
  const int64_t width = int64_t{task.factor} * task.width,
                pixels = int64_t{task.width} * task.height;
  TaskBuilder regs = DpuTask(task.input.start, task.output, width, task.height, kGroupChannels);
  regs.Set(rdma::kWidth, task.width);
  regs.Set(rdma::kChannels, 8);
  regs.Set({&dpu::kInputPrecision, &rdma::kInputPrecision}, kInt16);
  regs.Set(rdma::kRepeat, 0x1000 + 0x249 * (task.factor - 1));
  regs.Set(rdma::kGroupGap, (task.input.stride - pixels) * kAtomBytes);
  SetPasses(regs, task.factor, width);
  regs.Set(dpu::kPassStride, pixels * task.factor * task.factor * kAtomBytes);
  regs.Set({&dpu::kRowGap, &dpu::kRowGapCopy}, (task.factor - 1) * width);
  return regs.Build(kDpuBlocks);
}

}  // namespace rocket::rk3588
