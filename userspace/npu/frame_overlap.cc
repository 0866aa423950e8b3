// SPDX-License-Identifier: MIT
#include "userspace/npu/frame_overlap.h"

#include <algorithm>

#include "userspace/program/cost.h"
#include "userspace/program/patch.h"

namespace rocket::npu {
namespace {

using Tasks = std::vector<Task>::iterator;

// An operator stays whole, for its table and its kept rows.
Tasks EndOfOperator(Tasks first, Tasks end) {
  return std::find_if(first, end, [&](const Task& task) { return task.op != first->op; });
}

double TimeOf(Tasks first, Tasks end) {
  TaskFields fields;
  double time = 0;
  for (const Task& task : std::span(first, end)) {
    fields.Apply(task);
    time += cost::TaskTime(cost::TrafficOf(fields));
  }
  return time;
}

void Separate(NpuStep& step, std::vector<Step>& steps) {
  const auto end = step.tasks.end();
  Tasks done = step.tasks.begin();
  const auto cut = [&](Tasks at) {
    if (done != at)
      steps.emplace_back(NpuStep{{std::move_iterator(done), std::move_iterator(at)}, step.chained});
    done = at;
  };
  for (Tasks first = done; first != end;) {
    Tasks last = first;
    while (last != end && std::all_of(last, EndOfOperator(last, end), CanOverlap))
      last = EndOfOperator(last, end);
    // Half of its time is saved, and two hand-overs are spent.
    if (TimeOf(first, last) > 4 * cost::kHandOver) {
      cut(first);
      cut(last);
    }
    first = last == end ? end : EndOfOperator(last, end);
  }
  cut(end);
}

}  // namespace

void SeparateOverlapping(Program& program) {
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    if (auto* npu = std::get_if<NpuStep>(&step)) {
      Separate(*npu, steps);
    } else {
      steps.push_back(std::move(step));
    }
  }
  program.steps = std::move(steps);
}

}  // namespace rocket::npu
