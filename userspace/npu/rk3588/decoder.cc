// SPDX-License-Identifier: MIT
#include "userspace/npu/rk3588/decoder.h"

#include "userspace/npu/rk3588/tasks.h"

namespace rocket::rk3588 {

int PassChannels(const TaskFields& task) {
  if (!task.Enables(cna::kBlock)) return LanesIn(task, rdma::kInputPrecision);
  return std::max(LanesIn(task, cna::kInputPrecision) * (task[core::kDepthwise] ? 4 : 2), 16);
}

TaskKind Decoder::KindOf(const Task& task) const {
  if (task.blocks & kPoolingBlocks) return TaskKind::kPooling;
  if (task.blocks & cna::kBlock.enable_mask) return TaskKind::kConvolution;
  return task.blocks == kDpuBlocks ? TaskKind::kElementwise : TaskKind::kOther;
}

bool Decoder::IsOutputAddress(uint64_t word) const {
  const uint16_t offset = hw::Command::FromWord(word).offset;
  return offset == dpu::kOutputAddress.offset || offset == ppu::kOutputAddress.offset;
}

std::optional<Task> Decoder::AtomCopy(BufferRef from, BufferRef to) const {
  return DpuTask(from, to, 1, 1, kGroupChannels).Build(kDpuBlocks);
}

}  // namespace rocket::rk3588
