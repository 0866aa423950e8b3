// SPDX-License-Identifier: MIT
#pragma once

#include <map>

#include "userspace/hw/register_set.h"
#include "userspace/program/program.h"

namespace rocket::npu {

// A RegisterSet whose address fields become relocations.
template <const hw::Chip& kFor>
class TaskBuilder : public hw::RegisterSet {
 public:
  TaskBuilder() : RegisterSet(kFor) {}

  void SetAddress(const hw::Field& field, BufferRef target) {
    Set(field, 0);
    targets_[field.offset] = target;
  }

  Task Build(uint32_t blocks) const {
    Task task{blocks, Words(blocks)};
    for (size_t i = 0; i < task.words.size(); ++i) {
      const auto target = targets_.find(hw::Command::FromWord(task.words[i]).offset);
      if (target != targets_.end()) task.relocations.push_back({i, target->second});
    }
    return task;
  }

 private:
  std::map<uint16_t, BufferRef> targets_;
};

}  // namespace rocket::npu
