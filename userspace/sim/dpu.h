// SPDX-License-Identifier: MIT
// DPU and DPU_RDMA: bias, gain, requantisation and the output writer.
#pragma once

#include <cstdint>

#include "userspace/sim/cna.h"

namespace rocket::sim {

class Dpu {
 public:
  Dpu(TaskRegisters& regs, const StreamShape& shape);

  // Writes the output. A stall leaves the passes before it in memory.
  void Run(Bus& bus, const Sums& sums) const;

 private:
  struct Coefficients {
    int64_t bias;
    int64_t input_sum_factor;
    int64_t gain;
    int positive_shift;
    int negative_shift;
  };

  void DecodeWriter(TaskRegisters& regs);
  void DecodeArithmetic(TaskRegisters& regs);
  Coefficients FetchCoefficients(Bus& bus, int channel, uint32_t shift_word) const;
  int8_t Convert(const Coefficients& k, int32_t product, int32_t input_sum) const;

  StreamShape shape_;
  int pass_groups_;
  bool loses_last_pass_ = false;
  int64_t output_address_ = 0, group_stride_ = 0, pass_jump_ = 0;
  int64_t coefficient_address_ = 0, shift_word_address_ = 0;
  int64_t clamp_min_ = INT32_MIN, clamp_max_ = INT32_MAX;
  int64_t multiplier_ = 0, offset_ = 0;
  int shift_ = 0;
  bool ties_away_ = false;
};

}  // namespace rocket::sim
