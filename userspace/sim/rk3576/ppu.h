// SPDX-License-Identifier: MIT
// The PPU pools what PPU_RDMA fetches. All that it does in fp16 is inferred from the RK3588.
#pragma once

#include <cstdint>

#include "userspace/sim/rk3576/writer.h"

namespace rocket::sim::rk3576 {

class Ppu {
 public:
  explicit Ppu(Task& task);
  void Run() const;

 private:
  struct Axis {
    int input, output, kernel, stride, pad;
  };
  struct AxisFields;

  Axis DecodeAxis(TaskRegisters& regs, const AxisFields& fields) const;
  void CheckWindow();
  int8_t Pool(const Bytes& plane, int out_y, int out_x, int lane, bool stale) const;
  Bytes PoolHalves(const Bytes& plane) const;

  Task& task_;
  Writer writer_;
  bool halves_;
  bool maximum_;
  bool exclude_padding_;
  int channels_;
  int pad_value_;
  Axis x_{}, y_{};
  int64_t source_ = 0, source_row_stride_ = 0, source_group_stride_ = 0;
};

}  // namespace rocket::sim::rk3576
