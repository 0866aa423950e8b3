// SPDX-License-Identifier: MIT
#include "userspace/lab/evidence/patch.h"

#include "userspace/base/error.h"
#include "userspace/npu/chips.h"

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

std::vector<BufferRef*> TargetsOf(Program& program, const hw::Field& field) {
  std::vector<BufferRef*> targets;
  for (Task* task : AllTasks(program)) {
    for (auto& [word, target] : task->relocations) {
      if (hw::Command::FromWord(task->words[word]).offset == field.offset)
        targets.push_back(&target);
    }
  }
  Require(!targets.empty(), "no task has an address in {}", field.name);
  return targets;
}

}  // namespace

void PatchField(Program& program, const hw::Field& field, int64_t value) {
  for (Task* task : AllTasks(program)) PatchField(*task, field, value);
}

void PatchField(Program& program, std::initializer_list<const hw::Field*> fields, int64_t value) {
  for (const hw::Field* field : fields) PatchField(program, *field, value);
}

void PatchRegister(Program& program, const hw::Field& field, uint32_t value) {
  PatchField(program, hw::Field{field.name, field.offset, 0, 32}, value);
}

void MoveAddress(Program& program, const hw::Field& field, int64_t bytes) {
  for (BufferRef* target : TargetsOf(program, field)) target->offset += bytes;
}

void MoveToSecondWindow(Program& program) {
  for (Task* task : AllTasks(program)) DecoderFor(*program.chip).MoveToLane(*task, 1);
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
