// SPDX-License-Identifier: MIT
#include "userspace/device/link.h"

#include "userspace/npu/chips.h"

namespace rocket {

std::vector<uint64_t> LinkedWords(const hw::Chip& chip, const Task& task,
                                  std::span<Buffer* const> buffers,
                                  std::optional<hw::TaskLocation> next) {
  std::vector<uint64_t> words = task.words;
  for (const auto& [index, target] : task.relocations) {
    auto command = hw::Command::FromWord(words[index]);
    command.value = buffers[target.buffer]->address() + target.offset;
    words[index] = command.word();
  }
  const auto ending = DecoderFor(chip).Trailer(task, next);
  words.insert(words.end(), ending.begin(), ending.end());
  return words;
}

}  // namespace rocket
