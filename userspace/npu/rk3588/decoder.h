// SPDX-License-Identifier: MIT
// Reads the RK3588's encoded tasks. footprint.cc works out what a task reads and writes, hazards.cc
// holds the rules of docs/rk3588.md, and decoder.cc has the rest.
#pragma once

#include "userspace/hw/rk3588/command.h"
#include "userspace/program/decoder.h"

namespace rocket::rk3588 {

class Decoder final : public TaskDecoder {
 public:
  DecodedTask Decode(const TaskFields& task) const override;
  TaskKind KindOf(const Task& task) const override;
  bool IsOutputAddress(uint64_t word) const override;
  bool CheckRegisters(const TaskFields& task, FunctionRef<const Finding&> report) const override;
  void FindHazards(const Program& program, const TaskFields& task, const TaskFields* before,
                   FunctionRef<const Finding&> report) const override;
  std::optional<uint8_t> RequiredPadding(const Program& program,
                                         const TaskFields& task) const override;
  std::optional<Task> AtomCopy(BufferRef from, BufferRef to) const override;
  std::array<uint64_t, hw::kTrailerWords> Trailer(
      const Task& task, std::optional<hw::TaskLocation> next) const override {
    return hw::Trailer(kChip, task.blocks, next);
  }

  // Kept weights and tables last through a job, whether or not it is a chain.
  bool NeedsChain(const Task& /*task*/) const override { return false; }
  // The cores share nothing, so every lane is the same.
  bool CanOverlap(const Task& /*task*/) const override { return true; }
  void MoveToLane(Task& /*task*/, int /*lane*/) const override {}
  // The converter's settings are only inferred, so the host converts an image.
  bool SetImageConverter(Task& /*task*/,
                         std::span<const ChannelConversion> /*channels*/) const override {
    return false;
  }
};

// Returns how many values of the precision in `field` an atom holds.
inline int LanesIn(const TaskFields& task, const hw::Field& field) {
  return 128 / kPrecisionBits[task[field]];
}
// Returns how many channels the DPU takes at a time.
int PassChannels(const TaskFields& task);
inline bool UsesTable(const TaskFields& task) {
  return !task[dpu::kEwBypass] && !task[dpu::kLutBypass];
}
inline bool HasSecondOperand(const TaskFields& task) {
  return task.Enables(rdma::kBlock) && !task[rdma::kEwOff] && !task[dpu::kMerges];
}
inline bool Deals(const TaskFields& task) {
  return task.blocks() == kDpuBlocks &&
         (task[dpu::kDeals] || task[dpu::kTransposes] || task[dpu::kTransposeMode] != 0);
}
inline bool Resizes(const TaskFields& task) {
  return task.blocks() == kDpuBlocks && task[rdma::kRepeat] != 0;
}

}  // namespace rocket::rk3588
