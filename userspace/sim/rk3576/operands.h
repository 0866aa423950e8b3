// SPDX-License-Identifier: MIT
#pragma once

#include <span>

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

// A second cube, which the DPU combines with the first. It may also be one value for each channel.
class SecondOperand {
 public:
  static bool IsUsed(const TaskRegisters& regs);

  // `convolves` says that the first operand is a convolution's result.
  SecondOperand(Task& task, int64_t pixels, bool convolves);

  // Returns an atom for each pixel.
  Bytes FetchGroup(int group) const;
  int64_t Apply(int64_t first, int8_t second) const;
  // This is for fp16. `values` are [pixel][lane].
  void Apply(int group, std::span<float> values) const;

 private:
  enum class Operation { kAdd, kSubtract, kMultiply, kDivide, kMaximum, kMinimum };

  void DecodeIntegers(TaskRegisters& regs, bool convolves);
  void DecodeHalves(Task& task, bool convolves);

  Bus& bus_;
  int64_t pixels_;
  int64_t address_, stride_;
  bool broadcasts_ = false;
  Operation operation_ = Operation::kAdd;
  int64_t offset_ = 0, scale_ = 1, shift_ = 0;
  float factor_ = 1;  // It multiplies an fp16 sum or difference.
};

}  // namespace rocket::sim::rk3576
