// SPDX-License-Identifier: MIT
// Checks that each task of an operator with scratch goes where its role says.
#pragma once

#include <string>

#include "userspace/program/footprint.h"
#include "userspace/program/written.h"

namespace rocket {

// It sees the accesses of a Program's tasks in order.
class ScratchRule {
 public:
  explicit ScratchRule(const Program& program) : program_(program) {}

  // What is wrong with it, going on from the name of its address field; empty if nothing is. `at`
  // lies in a buffer.
  std::string Check(const Task::Role& role, const Access& access, BufferRef at);
  // The same for a task with no role, which must not take an operator's scratch for its result.
  std::string CheckOther(const Access& access, BufferRef at);
  void HostWrites(BufferRef at, int64_t size) {
    if (!stale_.empty()) stale_[at.buffer].Forget(at.offset, size);
  }

 private:
  std::string CheckWrite(Pass pass, const ScratchUse& use, BufferRef at, int64_t size);
  std::string CheckRead(Pass pass, const ScratchUse& use, BufferRef at, int64_t size);

  const Program& program_;
  // Of the latest operator. What earlier ones left in the same memory does not count.
  int use_ = -1;
  WrittenBytes scratch_;
  WrittenBytes output_;
  std::map<int, WrittenBytes> stale_;  // By buffer: what was last written as scratch.
};

}  // namespace rocket
