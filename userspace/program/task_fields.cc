// SPDX-License-Identifier: MIT
#include "userspace/program/task_fields.h"

#include <utility>

namespace rocket {

void TaskFields::Apply(const Task& task) {
  for (const hw::Register& reg : chip_->registers->all) {
    if (Enables(*reg.block)) std::swap(registers_[IndexOf(&reg)], other_group_[IndexOf(&reg)]);
  }
  blocks_ = task.blocks;
  unknown_words_.clear();
  table_entries_.clear();
  for (const uint64_t word : task.words) {
    const auto command = hw::Command::FromWord(word);
    const hw::Register* reg = chip_->registers->WrittenBy(command);
    if (reg == nullptr || reg->block->enable_mask == 0) {
      unknown_words_.push_back(word);
      continue;
    }
    registers_[IndexOf(reg)] = {true, command.value};
    if (command.offset == chip_->table_entry->offset && (*this)[*chip_->table_select] != 0) {
      // The vendor extends an entry's sign through the register, and open stacks do not.
      table_entries_.push_back(command.value & chip_->table_entry->mask());
    }
  }
  for (const Task::Relocation& relocation : task.relocations) {
    const hw::Register* reg =
        chip_->registers->WrittenBy(hw::Command::FromWord(task.words[relocation.word]));
    if (reg != nullptr) registers_[IndexOf(reg)].target = relocation.target;
  }
}

std::vector<TaskFields> DecodeTasks(const Program& program) {
  std::vector<TaskFields> tasks;
  for (const Step& step : program.steps) {
    const auto* npu = std::get_if<NpuStep>(&step);
    if (npu == nullptr) continue;
    TaskFields fields(*program.chip);
    for (const Task& task : npu->tasks) {
      fields.Apply(task);
      tasks.push_back(fields);
    }
  }
  return tasks;
}

Task TaskFromWords(const hw::Chip& chip, std::span<const uint64_t> words) {
  Task task{0};
  for (const uint64_t word : words) {
    const auto command = hw::Command::FromWord(word);
    const uint32_t blocks = chip.registers->BlocksEnabledBy(command);
    const bool links = chip.registers->WrittenBy(command) != nullptr &&
                       (command.offset == chip.link_address->offset ||
                        command.offset == chip.link_word_pairs->offset);
    task.blocks |= blocks;
    if (word != 0 && blocks == 0 && !links && command.target != hw::kTargetSync) {
      task.words.push_back(word);
    }
  }
  return task;
}

void PatchField(Task& task, const hw::Field& field, int64_t value) {
  const uint32_t bits = field.Encode(value);
  for (uint64_t& word : task.words) {
    auto command = hw::Command::FromWord(word);
    if (command.offset != field.offset) continue;
    command.value = (command.value & ~field.mask()) | bits;
    word = command.word();
  }
}

ByteView ConstantsAt(const Program& program, const TaskFields& task, const hw::Field& field) {
  const std::optional<BufferRef> target = task.Target(field);
  if (!target) return {};
  const ByteView constants = program.buffers[target->buffer].constants;
  return constants.subspan(std::min<size_t>(target->offset, constants.size()));
}

}  // namespace rocket
