// SPDX-License-Identifier: MIT
// Checks the operators that pass partial results through scratch memory, such as a LayerNorm. Each
// of their tasks must read and write only where its role says.
#pragma once

#include <string>

#include "userspace/program/decoder.h"
#include "userspace/program/written.h"

namespace rocket {

// The caller shows it the accesses of a Program's tasks in order.
class ScratchRule {
 public:
  explicit ScratchRule(const Program& program) : program_(program) {}

  // Returns what is wrong with the access, or an empty string. The text continues after the name of
  // the address field. `at` must lie in a buffer.
  std::string Check(const std::optional<Task::Role>& role, const Access& access, BufferRef at);
  void HostWrites(BufferRef at, int64_t size) {
    if (!stale_.empty()) stale_[at.buffer].Forget(at.offset, size);
  }

 private:
  // A task with no role must not mistake scratch for an operator's result.
  std::string CheckOther(const Access& access, BufferRef at);
  std::string CheckWrite(Pass pass, const ScratchUse& use, BufferRef at, int64_t size);
  std::string CheckRead(Pass pass, const ScratchUse& use, BufferRef at, int64_t size);

  const Program& program_;
  // These three describe the latest operator. What earlier ones left in its memory does not count.
  int use_ = -1;
  WrittenBytes scratch_;
  WrittenBytes output_;
  std::map<int, WrittenBytes> stale_;  // Each buffer's bytes that were last written as scratch.
};

}  // namespace rocket
