// SPDX-License-Identifier: MIT
// PPU and PPU_RDMA: pooling.
#pragma once

#include <cstdint>

#include "userspace/sim/bus.h"
#include "userspace/sim/task_registers.h"

namespace rocket::sim {

class Ppu {
 public:
  explicit Ppu(TaskRegisters& regs);
  void Run(Bus& bus) const;

 private:
  struct Axis {
    int input, output, kernel, stride, pad;
  };
  struct AxisFields;

  Axis DecodeAxis(TaskRegisters& regs, const AxisFields& fields) const;
  int8_t Pool(const Bytes& plane, int out_y, int out_x, int lane) const;

  bool maximum_;
  bool exclude_padding_;
  int channels_;
  int pad_value_;
  Axis x_{}, y_{};
  int64_t source_ = 0, source_row_stride_ = 0, source_group_stride_ = 0;
  int64_t output_ = 0, output_group_stride_ = 0;
};

}  // namespace rocket::sim
