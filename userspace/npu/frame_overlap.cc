// SPDX-License-Identifier: MIT
#include "userspace/npu/frame_overlap.h"

#include <algorithm>

namespace rocket::npu {
namespace {

using Tasks = std::vector<Task>::iterator;

// An operator's tasks stay in one job, since its table and its kept rows last no longer.
Tasks EndOfOperator(Tasks first, Tasks end) {
  return std::find_if(first, end, [&](const Task& task) { return task.op != first->op; });
}

double TimeOf(const hw::Chip& chip, const TaskDecoder& decoder, Tasks first, Tasks end) {
  TaskFields fields(chip);
  double time = 0;
  for (const Task& task : std::span(first, end)) {
    fields.Apply(task);
    time += cost::TaskTime(chip, decoder.Decode(fields).traffic);
  }
  return time;
}

void Separate(const hw::Chip& chip, const TaskDecoder& decoder, NpuStep& step,
              std::vector<Step>& steps) {
  const auto overlaps = [&](const Task& task) { return decoder.CanOverlap(task); };
  const auto end = step.tasks.end();
  Tasks done = step.tasks.begin();
  const auto cut = [&](Tasks at) {
    if (done != at)
      steps.emplace_back(NpuStep{{std::move_iterator(done), std::move_iterator(at)}, step.chained});
    done = at;
  };
  for (Tasks first = done; first != end;) {
    Tasks last = first;
    while (last != end && std::all_of(last, EndOfOperator(last, end), overlaps))
      last = EndOfOperator(last, end);
    // Half of its time is saved, and two hand-overs are spent.
    if (TimeOf(chip, decoder, first, last) > 4 * cost::kHandOver) {
      cut(first);
      cut(last);
    }
    first = last == end ? end : EndOfOperator(last, end);
  }
  cut(end);
}

}  // namespace

void SeparateOverlapping(Program& program, const TaskDecoder& decoder) {
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    if (auto* npu = std::get_if<NpuStep>(&step)) {
      Separate(*program.chip, decoder, *npu, steps);
    } else {
      steps.push_back(std::move(step));
    }
  }
  program.steps = std::move(steps);
}

}  // namespace rocket::npu
