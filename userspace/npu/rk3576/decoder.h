// SPDX-License-Identifier: MIT
// Reads the RK3576's encoded tasks. footprint.cc works out what a task reads and writes, hazards.cc
// holds the rules of docs/hazards.md, and decoder.cc has the rest.
#pragma once

#include "userspace/hw/rk3576/command.h"
#include "userspace/program/decoder.h"

namespace rocket::rk3576 {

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
  bool NeedsChain(const Task& task) const override;
  std::array<uint64_t, hw::kTrailerWords> Trailer(
      const Task& task, std::optional<hw::TaskLocation> next) const override;
  std::optional<Task> AtomCopy(BufferRef /*from*/, BufferRef /*to*/) const override { return {}; }
  bool CanOverlap(const Task& task) const override;
  void MoveToLane(Task& task, int lane) const override;
  bool SetImageConverter(Task& task, std::span<const ChannelConversion> channels) const override;
};

// Whether the task multiplies fp16 matrices. Its input and its sums are then each one run of bytes.
bool IsHalfProduct(const TaskFields& task);
bool Reshapes(const TaskFields& task);

bool LoadsTable(const TaskFields& task);

// A nearest resize is a run of tasks that repeat pixels, and then two dummy convolutions.
bool Resizes(const TaskFields& task);
bool EndsResize(const TaskFields& task);

// Whether the DPU has a second operand with only one value for each channel.
bool Broadcasts(const TaskFields& task);

// This bit of the CNA's reuse mode marks the dummy convolutions.
inline constexpr int64_t kDummyTask = 1 << 30;

// Returns the size of the record that holds the coefficients of eight channels.
int RecordBytes(const TaskFields& task);

}  // namespace rocket::rk3576
