// SPDX-License-Identifier: MIT
// Multiplies fp16 inputs by fp16 or int4 weights, and writes raw fp32 sums. Only the
// register values that boards have run are known, so each field must follow from M, K and N.
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

class Matmul {
 public:
  static bool Is(const TaskRegisters& regs, uint32_t blocks);

  Matmul(Task& task, uint32_t blocks);

  void Run() const;

 private:
  void DecodeInput();
  void DecodeBuffer();
  void DecodeOutput();
  void DecodeFetcher();

  int64_t run_bytes() const { return int4_ ? 16 : 64; }

  Task& task_;
  TaskRegisters& regs_;
  bool int4_;
  int64_t m_, k_, n_;
  int64_t input_, weights_, output_;
  std::vector<int64_t> tables_;  // The task fetches from these addresses, to no effect.
  int64_t written_columns_ = n_;
};

}  // namespace rocket::sim::rk3576
