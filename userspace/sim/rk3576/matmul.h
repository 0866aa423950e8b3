// SPDX-License-Identifier: MIT
// The matrix products of fp16 inputs, with fp16 or int4 weights. They write raw fp32 sums. Only the
// register values that boards have run are known, so each field must follow from M, K and N.
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim {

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
  std::vector<int64_t> tables_;  // Addresses that are fetched, and have no effect.
  int64_t written_columns_ = n_;
};

}  // namespace rocket::sim
