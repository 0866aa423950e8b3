// SPDX-License-Identifier: MIT
// A task's command words, read back as the fields of a chip's registers.
#pragma once

#include <optional>
#include <vector>

#include "userspace/program/program.h"

namespace rocket {

// The registers as they stand when a task starts. They hold the task's own writes, on top of
// earlier ones of the same job. A block has two groups of registers, which its tasks use in turn,
// so what a task leaves out comes from the task before last.
class TaskFields {
 public:
  explicit TaskFields(const hw::Chip& chip)
      : chip_(&chip), registers_(chip.registers->all.size()), other_group_(registers_) {}

  // Moves on to the job's next task.
  void Apply(const Task& task);

  const hw::Chip& chip() const { return *chip_; }
  uint32_t blocks() const { return blocks_; }
  bool Enables(const hw::Block& block) const { return (blocks_ & block.enable_mask) != 0; }

  // Whether the job has written the register at `offset`. One that it has not reads as 0.
  bool Has(uint16_t offset) const { return Slot(offset).written; }
  // Returns the value of the whole register that holds `field`.
  uint32_t Whole(const hw::Field& field) const { return Slot(field.offset).value; }
  int64_t operator[](const hw::Field& field) const { return field.Decode(Whole(field)); }
  // Returns where an address field points, or nothing if it holds a plain number.
  std::optional<BufferRef> Target(const hw::Field& field) const {
    return Slot(field.offset).target;
  }

  // These two come from the latest task alone.
  const std::vector<uint64_t>& unknown_words() const { return unknown_words_; }
  const std::vector<uint32_t>& table_entries() const { return table_entries_; }

 private:
  struct RegisterState {
    bool written = false;
    uint32_t value = 0;
    std::optional<BufferRef> target;
  };

  size_t IndexOf(const hw::Register* reg) const { return reg - chip_->registers->all.data(); }
  const RegisterState& Slot(uint16_t offset) const {
    return registers_[IndexOf(chip_->registers->Find(offset))];
  }

  const hw::Chip* chip_;
  uint32_t blocks_ = 0;
  std::vector<RegisterState> registers_, other_group_;
  std::vector<uint64_t> unknown_words_;
  std::vector<uint32_t> table_entries_;
};

// Returns the fields of every task of the program, in order.
std::vector<TaskFields> DecodeTasks(const Program& program);

// Makes a task from its command words. It drops the trailer, and adds no relocation.
Task TaskFromWords(const hw::Chip& chip, std::span<const uint64_t> words);

// Changes a field in a task that is already encoded.
void PatchField(Task& task, const hw::Field& field, int64_t value);

// Returns the constant bytes from where `field` points to the end of that buffer, if it has any.
ByteView ConstantsAt(const Program& program, const TaskFields& task, const hw::Field& field);

}  // namespace rocket
