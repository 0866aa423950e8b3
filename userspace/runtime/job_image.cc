// SPDX-License-Identifier: MIT
#include "userspace/runtime/job_image.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/program/task_fields.h"

namespace rocket {

BufferRef JobImage::Locate(const char* what, uint32_t address, size_t size) const {
  for (size_t i = 0; i < regions.size(); ++i) {
    const uint32_t offset = address - regions[i].address;
    if (address >= regions[i].address && offset + size <= regions[i].contents.size()) {
      return {static_cast<int>(i), offset};
    }
  }
  Fail(ErrorKind::kInput, "{} at {:#x} lies outside the job's buffers", what, address);
}

std::vector<uint64_t> JobImage::WordsOf(hw::TaskLocation task) const {
  const BufferRef at = Locate("a task", task.address, size_t{task.words} * 8);
  std::vector<uint64_t> words(task.words);
  std::memcpy(words.data(), &regions[at.buffer].contents[at.offset], words.size() * 8);
  return words;
}

std::optional<BufferRef> JobImage::TargetOf(uint64_t word) const {
  const auto command = hw::Command::FromWord(word);
  const hw::Register* reg = chip->registers->WrittenBy(command);
  if (reg == nullptr || reg->fields[0]->encoding != hw::Encoding::kAddress) return std::nullopt;
  // 0 means unused, unless the job has a buffer there and a task cannot do without the field.
  const bool zero_is_mapped = std::ranges::count(regions, 0u, &Region::address) > 0;
  const bool needed = reg->block->enable_mask != 0 && !reg->fields[0]->usual;
  if (command.value == 0 && !(zero_is_mapped && needed)) return std::nullopt;
  return Locate(reg->name, command.value, 1);
}

Program ToProgram(const JobImage& image) {
  Program program{.chip = image.chip};
  for (const JobImage::Region& region : image.regions) {
    program.buffers.push_back(
        {static_cast<int64_t>(region.contents.size()), ToBytes(region.contents), region.name});
  }
  size_t count = 0;
  for (const JobImage::Submit& submit : image.submits) {
    NpuStep step{.chained = submit.chained};
    for (const hw::TaskLocation& location : submit.tasks) {
      WithContext(fmt::format("task {}", count++), [&] {
        Task& task = step.tasks.emplace_back(TaskFromWords(*image.chip, image.WordsOf(location)));
        for (size_t i = 0; i < task.words.size(); ++i) {
          if (const auto at = image.TargetOf(task.words[i])) task.relocations.push_back({i, *at});
        }
      });
    }
    program.steps.emplace_back(std::move(step));
  }
  return program;
}

}  // namespace rocket
