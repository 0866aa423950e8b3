// SPDX-License-Identifier: MIT
// The tasks with which the vendor changes a tensor's shape or layout, and takes a softmax's
// maximum. Their rules were worked out from the operators that whole networks say these tasks
// perform.
#pragma once

#include "userspace/sim/rk3576/cna.h"

namespace rocket::sim::rk3576 {

// The input of a task that has no convolution.
class MainInput {
 public:
  explicit MainInput(Task& task);

  Bytes Plane(int group) const;

 private:
  Bus& bus_;
  int64_t address_, width_, height_, row_gap_, group_stride_;
};

// Whether the writer does more than to store each group's plane.
bool IsReshaping(const TaskRegisters& regs);
void RunReshaping(Task& task);

// This is a convolution in fp16 with no operands from memory. It may end in a maximum.
bool IsBareConvolution(const TaskRegisters& regs, uint32_t blocks);
void RunBareConvolution(Task& task);

}  // namespace rocket::sim::rk3576
