// SPDX-License-Identifier: MIT
#include "userspace/runtime/checked_tasks.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "userspace/npu/chips.h"

namespace rocket {
namespace {

// The hardware's limits lie at round numbers, so a size stands for all up to the next of those: a
// multiple of 16, or of a quarter of the power of two below it if that is more.
int64_t NextRoundSize(int64_t size) {
  return RoundUp(size, std::max<int64_t>(std::bit_floor<uint64_t>(size) / 4, 16));
}

}  // namespace

std::vector<NpuStep> CheckedTasks::AddNew(const Program& program) {
  std::vector<NpuStep> jobs;
  for (const Step& step : program.steps) {
    const auto* job = std::get_if<NpuStep>(&step);
    if (job == nullptr || job->emulated) continue;
    for (Segment& segment : SegmentsOf(program, *job)) {
      if (AddNew(program, segment)) jobs.push_back(std::move(segment.job));
    }
  }
  forms_ |= FormsOf(program);
  return jobs;
}

bool CheckedTasks::AddNew(const Program& program, const Segment& segment) {
  bool is_new = false;
  TaskFields fields(*program.chip);
  for (const Task& task : segment.job.tasks) {
    fields.Apply(task);
    const std::optional<TaskOutput> output = DecoderFor(*program.chip).Decode(fields).output;
    if (!output) continue;
    Sizes sizes{output->channels, output->height, output->width};
    std::set<Sizes>& passed =
        passed_[{segment.forms, {sizes[0] == 1, sizes[1] == 1, sizes[2] == 1}}];
    const auto covers = [&](const Sizes& known) {
      return std::ranges::equal(known, sizes, std::greater_equal());
    };
    if (std::ranges::any_of(passed, covers)) continue;
    std::ranges::transform(sizes, sizes.begin(), NextRoundSize);
    passed.insert(sizes);
    is_new = true;
  }
  return is_new;
}

}  // namespace rocket
