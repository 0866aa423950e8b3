// SPDX-License-Identifier: MIT
#include "userspace/program/patch.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/hw/rk3576/command.h"

namespace rocket {
namespace {

std::vector<Task*> AllTasks(Program& program) {
  std::vector<Task*> tasks;
  for (Step& step : program.steps) {
    auto* npu = std::get_if<NpuStep>(&step);
    for (size_t i = 0; npu != nullptr && i < npu->tasks.size(); ++i)
      tasks.push_back(&npu->tasks[i]);
  }
  return tasks;
}

void PatchBits(Task& task, uint16_t offset, uint32_t mask, uint32_t bits) {
  for (uint64_t& word : task.words) {
    auto command = hw::Command::FromWord(word);
    if (command.offset != offset) continue;
    command.value = (command.value & ~mask) | bits;
    word = command.word();
  }
}

std::vector<BufferRef*> TargetsOf(Program& program, const hw::Field& field) {
  std::vector<BufferRef*> targets;
  for (Task* task : AllTasks(program)) {
    for (Task::Relocation& relocation : task->relocations) {
      if (hw::Command::FromWord(task->words[relocation.word]).offset == field.offset) {
        targets.push_back(&relocation.target);
      }
    }
  }
  Require(!targets.empty(), "no task has an address in {}", field.name);
  return targets;
}

}  // namespace

void PatchField(Task& task, std::initializer_list<const hw::Field*> fields, int64_t value) {
  for (const hw::Field* field : fields) {
    PatchBits(task, field->offset, field->mask(), field->Encode(value));
  }
}

void PatchRegister(Task& task, const hw::Field& field, uint32_t value) {
  PatchBits(task, field.offset, UINT32_MAX, value);
}

void PatchAddress(Task& task, const hw::Field& field, BufferRef target) {
  for (size_t i = 0; i < task.words.size(); ++i) {
    if (hw::Command::FromWord(task.words[i]).offset == field.offset)
      task.relocations.push_back({i, target});
  }
}

void PatchField(Program& program, const hw::Field& field, int64_t value) {
  for (Task* task : AllTasks(program)) PatchField(*task, {&field}, value);
}

void PatchField(Program& program, std::initializer_list<const hw::Field*> fields, int64_t value) {
  for (const hw::Field* field : fields) PatchField(program, *field, value);
}

void PatchRegister(Program& program, const hw::Field& field, uint32_t value) {
  for (Task* task : AllTasks(program)) PatchRegister(*task, field, value);
}

void MoveAddress(Program& program, const hw::Field& field, int64_t bytes) {
  for (BufferRef* target : TargetsOf(program, field)) target->offset += bytes;
}

void MoveToSecondWindow(Task& task) {
  namespace cna = hw::rk3576::cna;
  constexpr int kBanks = 7;
  constexpr int kGranules = kBanks * 1024;
  const std::pair<const hw::Field*, int> shifts[] = {{&cna::kBankHint, kBanks},
                                                     {&cna::kReuseMode, 0x100 + kBanks},
                                                     {&cna::kFirstGranule, kGranules},
                                                     {&cna::kFetchGranule, kGranules},
                                                     {&cna::kFeatureGranules, kGranules}};
  for (uint64_t& word : task.words) {
    auto command = hw::Command::FromWord(word);
    for (const auto& [field, shift] : shifts) {
      if (command.offset != field->offset) continue;
      const int64_t value = field->Decode(command.value);
      Require(field != &cna::kFeatureGranules || value == 4096 || value == 5120,
              "the second window has no form for features that end at granule {}", value);
      command.value = (command.value & ~field->mask()) | field->Encode(value + shift);
    }
    word = command.word();
  }
}

void MoveToSecondWindow(Program& program) {
  for (Task* task : AllTasks(program)) MoveToSecondWindow(*task);
}

bool CanOverlap(const Task& task) {
  return task.blocks == hw::rk3576::kConvolutionBlocks &&
         std::ranges::any_of(task.words, [](uint64_t word) {
           const auto command = hw::Command::FromWord(word);
           const int64_t area = hw::rk3576::cna::kFeatureGranules.Decode(command.value);
           return command.offset == hw::rk3576::cna::kFeatureGranules.offset &&
                  (area == 4096 || area == 5120);
         });
}

ByteSpan ConstantsToPatch(Program& program, const hw::Field& field) {
  const BufferRef target = *TargetsOf(program, field)[0];
  Bytes& constants = program.buffers[target.buffer].constants.Edit();
  Require(!constants.empty(), "{} points at no constant", field.name);
  return ByteSpan(constants).subspan(target.offset);
}

std::vector<Task>& TasksOf(Program& program) {
  for (Step& step : program.steps) {
    if (auto* npu = std::get_if<NpuStep>(&step)) return npu->tasks;
  }
  Fail(ErrorKind::kInput, "the program has no task");
}

}  // namespace rocket
