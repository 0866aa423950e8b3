// SPDX-License-Identifier: MIT
// The DPU has two stages that each add an offset and then multiply by a gain. What their control
// words mean is inferred from the vendor's programs, whose results then agree with their operators.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "userspace/sim/rk3576/shift.h"

namespace rocket::sim::rk3576 {

// An atom of fp16 values holds this many channels.
inline constexpr int kHalfLanes = 8;

class Stage {
 public:
  // These bits of a stage's fetch register each name an operand. The first three lie in a block of
  // 16-byte slots, and the other two in a table that has a record for every eight channels.
  static constexpr uint32_t kOffset = 0x02, kGain = 0x08, kShifts = 0x10;
  static constexpr uint32_t kOffsets = 0x100, kGains = 0x400;

  // This stage changes nothing.
  explicit Stage(const Task& task) : shift_(task, 0) {}
  // An int8 convolution's first stage has a further term, so Dpu has its own model of that one.
  static Stage First(Task& task, int channels);
  static Stage Second(Task& task, int channels);

  bool idle() const { return offsets_.empty(); }
  void ZeroGains() { gains_.assign(gains_.size(), 0); }

  int64_t Apply(int64_t value, int channel) const;
  // In an fp16 task the offsets are floats, and the gains fp16. `values` are [pixel][lane].
  void Apply(int group, std::span<float> values) const;

 private:
  void Fetch(Task& task, int channels, uint32_t named, const hw::Field& table,
             const hw::Field& block);

  std::vector<int32_t> offsets_;  // Both lists have an element for each channel.
  std::vector<int16_t> gains_;
  bool scales_ = false;
  bool leaks_ = false;  // Only negative values are multiplied.
  SignedShift shift_;
};

// A pair of clamps. The DPU holds each pair twice.
struct Clamps {
  static Clamps AfterFirstStage(TaskRegisters& regs);
  // There are none if that stage is bypassed.
  static Clamps AfterSecondStage(TaskRegisters& regs);
  // These follow the second operand or the table.
  static Clamps OfResult(TaskRegisters& regs);

  bool idle() const { return least == INT32_MIN && most == INT32_MAX; }
  int64_t Apply(int64_t value) const { return std::clamp(value, least, most); }
  // In an fp16 task a bound is a float's bits, unless it has its usual value.
  void Apply(const Task& task, std::span<float> values) const;

  int64_t least = INT32_MIN, most = INT32_MAX;
};

// Whether the DPU computes in floats.
bool WorksInFloats(const TaskRegisters& regs);

}  // namespace rocket::sim::rk3576
