// SPDX-License-Identifier: MIT
// The DPU as the vendor's fp16 programs set it up. It computes in fp32, and rounds once at the end.
#pragma once

#include <optional>

#include "userspace/sim/rk3576/cna.h"
#include "userspace/sim/rk3576/lookup.h"
#include "userspace/sim/rk3576/operands.h"
#include "userspace/sim/rk3576/stage.h"
#include "userspace/sim/rk3576/writer.h"

namespace rocket::sim::rk3576 {

class HalfDpu {
 public:
  // `convolves` says that a convolution feeds the DPU.
  HalfDpu(Task& task, const Writer& writer, bool convolves);

  // Takes a group of 8 channels through every stage. `values` are [pixel][lane].
  void Apply(int group, std::span<float> values) const;
  // Does the same, and writes the results as fp16.
  void Write(int group, std::span<float> values) const;

 private:
  void LookUp(std::span<float> values) const;

  const Writer& writer_;
  Stage first_, second_;
  Clamps clamps_, result_clamps_;
  std::optional<SecondOperand> operand_;
  std::optional<Lookup> lookup_;
  double entry_scale_ = 1;  // What one step of a table's entries stands for.
};

// Runs a convolution whose DPU is set up in that way.
void RunHalfConvolution(Task& task, const Cna& cna);

// Returns the scale by which the DPU turns an integer into fp16.
double DecodeIntegerScale(TaskRegisters& regs);

}  // namespace rocket::sim::rk3576
