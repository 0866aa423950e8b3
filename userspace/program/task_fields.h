// SPDX-License-Identifier: MIT
// A task's command words, read back as fields.
#pragma once

#include <optional>
#include <vector>

#include "userspace/hw/rk3576/command.h"
#include "userspace/program/program.h"

namespace rocket {

// The registers as they stand when a task starts: its own writes, over those of the tasks before it
// in the same submit.
class TaskFields {
 public:
  void Apply(const Task& task);

  uint32_t blocks() const { return blocks_; }
  bool Enables(const hw::Block& block) const { return (blocks_ & block.enable_mask) != 0; }

  bool Has(const hw::Register& reg) const { return Slot(reg.offset).written; }
  // These take an unwritten register for 0.
  uint32_t Whole(const hw::Field& field) const { return Slot(field.offset).value; }
  int64_t operator[](const hw::Field& field) const { return field.Decode(Whole(field)); }
  // Empty if the field holds a plain number.
  std::optional<BufferRef> Target(const hw::Field& field) const {
    return Slot(field.offset).target;
  }

  // Of the latest task alone.
  const std::vector<uint64_t>& unknown_words() const { return unknown_words_; }
  const std::vector<uint32_t>& table_entries() const { return table_entries_; }

 private:
  struct RegisterState {
    bool written = false;
    uint32_t value = 0;
    std::optional<BufferRef> target;
  };

  const RegisterState& Slot(uint16_t offset) const;

  uint32_t blocks_ = 0;
  std::vector<RegisterState> registers_{hw::rk3576::kRegisters.all.size()};
  std::vector<uint64_t> unknown_words_;
  std::vector<uint32_t> table_entries_;
};

// Every task of the program, in order.
std::vector<TaskFields> DecodeTasks(const Program& program);

// The task that a whole run of command words gives. It drops the trailer, and has no relocation.
Task TaskFromWords(std::span<const uint64_t> words);

// The constant bytes from where `field` points to the end of that buffer. Empty if it has none.
ByteView ConstantsAt(const Program& program, const TaskFields& task, const hw::Field& field);

}  // namespace rocket
