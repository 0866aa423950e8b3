// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <map>
#include <set>
#include <utility>

#include "userspace/npu/segments.h"

namespace rocket {

// Remembers which kinds of task have passed the check on first use in a Model's Programs. The
// Program for another size has the same layers, so only its tasks of a new kind need be tried.
class CheckedTasks {
 public:
  // Returns the Forms of the Programs that have been added.
  FormSet forms() const { return forms_; }

  // Counts a Program as passed, and returns a job for each segment of a new kind: one with a
  // task that is larger in some way than any that had passed with the same Forms.
  std::vector<NpuStep> AddNew(const Program& program);

 private:
  using Sizes = std::array<int64_t, 3>;

  bool AddNew(const Program& program, const Segment& segment);

  FormSet forms_;
  // The second part of the key says which of the sizes are 1.
  std::map<std::pair<FormSet, std::array<bool, 3>>, std::set<Sizes>> passed_;
};

}  // namespace rocket
