// SPDX-License-Identifier: MIT
#include "userspace/program/patch.h"

#include "userspace/hw/command.h"

namespace rocket {

void PatchField(Program& program, const hw::Field& field, int64_t value) {
  for (Step& step : program.steps) {
    auto* npu = std::get_if<NpuStep>(&step);
    if (npu == nullptr) continue;
    for (Task& task : npu->tasks) {
      for (uint64_t& word : task.words) {
        auto command = hw::Command::FromWord(word);
        if (command.offset != field.offset) continue;
        command.value = (command.value & ~field.mask()) | field.Encode(value);
        word = command.word();
      }
    }
  }
}

}  // namespace rocket
