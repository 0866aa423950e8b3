// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

// The DPU's lookup table, as a task applies it. It works in integers, even in an fp16 task.
class Lookup {
 public:
  static constexpr uint32_t kMode = 0x02000006;

  static bool IsUsed(const TaskRegisters& regs);

  explicit Lookup(Task& task);

  int64_t At(int64_t value) const;
  // Whether the stage before the table has no constants, and so multiplies by 0 (H34).
  bool pinned() const { return pinned_; }

 private:
  // The straight line that continues the function beyond one end of the table.
  struct Tail {
    int64_t from, value, slope;
    int shift;
  };

  const LookupTables& tables_;
  int step_;
  Tail below_{}, above_{};
  bool pinned_ = false;
};

}  // namespace rocket::sim::rk3576
