// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <vector>

#include "userspace/program/decoder.h"
#include "userspace/program/written.h"

namespace rocket {

// The memory that some tasks touch. It tells which of them can run at once.
class Touches {
 public:
  void Add(BufferRef start, int64_t size, bool writes) {
    runs_.push_back({start, size});
    if (writes) written_[start.buffer].Mark(start.offset, size);
  }

  // Adds all that the tasks of one job read and write.
  void Add(const hw::Chip& chip, const TaskDecoder& decoder, std::span<const Task> tasks) {
    TaskFields fields(chip);
    for (const Task& task : tasks) {
      fields.Apply(task);
      for (const Access& access : decoder.Decode(fields).accesses) {
        if (const std::optional<BufferRef> base = fields.Target(*access.base))
          Add(*base + access.offset, access.size, access.writes());
      }
    }
  }

  // Whether either writes a byte that the other reads or writes.
  bool Clashes(const Touches& other) const { return Disturbs(other) || other.Disturbs(*this); }

 private:
  bool Disturbs(const Touches& other) const {
    return std::ranges::any_of(other.runs_, [&](const Extent& run) {
      const auto own = written_.find(run.start.buffer);
      return own != written_.end() && own->second.AnyWritten(run.start.offset, run.size);
    });
  }

  std::vector<Extent> runs_;
  std::map<int, WrittenBytes> written_;
};

}  // namespace rocket
