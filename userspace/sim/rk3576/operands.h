// SPDX-License-Identifier: MIT
// What DPU_RDMA fetches besides a table for each channel. All of it is inferred from the vendor's
// programs, whose results then agree with their operators' arithmetic.
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

// The constants of a DPU stage. A block of 16-byte slots holds the ones that the fetch register
// names, in the order of the members below.
struct StageConstants {
  static constexpr uint32_t kOffset = 0x02, kGain = 0x08, kShifts = 0x10;

  static StageConstants FetchFrom(Task& task, uint32_t named, const hw::Field& address);

  int32_t offset = 0;  // It takes two slots. In an fp16 task it is a float's bits.
  int16_t gain = 1;    // In an fp16 task it is the bits of an fp16 value.
  uint32_t shifts = 0;
};

// A second cube, which is added to the first or multiplies it.
class SecondOperand {
 public:
  static bool IsUsed(const TaskRegisters& regs);

  // `convolves` says that the first operand is a convolution's result.
  SecondOperand(Task& task, int64_t pixels, bool convolves);

  Bytes FetchGroup(int group) const;
  int64_t Apply(int64_t first, int8_t second) const;

 private:
  Bus& bus_;
  int64_t pixels_;
  bool multiplies_;
  int64_t offset_, scale_, shift_;
  int64_t address_, stride_;
};

}  // namespace rocket::sim::rk3576
