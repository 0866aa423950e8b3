// SPDX-License-Identifier: MIT
#include "userspace/runtime/job_plan.h"

#include <algorithm>
#include <set>

#include "userspace/program/patch.h"

namespace rocket {
namespace {

std::vector<Readback> ReadbacksOf(const Program& program, std::span<const Step> later,
                                  std::span<Buffer* const> buffers) {
  std::vector<Readback> readbacks;
  for (const Step& step : later.first(std::min(later.size(), Readback::kMost))) {
    const auto* unpack = std::get_if<UnpackStep>(&step);
    if (unpack == nullptr) break;
    const Cube& cube = program.cubes.at(unpack->tensor);
    Readback readback{buffers[cube.start.buffer]};
    Buffer::FindLines(cube.start.offset, cube.layout.RangesOf(program.tensors[unpack->tensor]),
                      readback.lines);
    if (readback.lines.size() > Syncing::kMaxRanges) break;
    readbacks.push_back(std::move(readback));
  }
  return readbacks;
}

// A Program may have a buffer for each output, so a job lists only those that its tasks name.
std::set<int> BuffersOf(const NpuStep& step) {
  std::set<int> buffers;
  for (const Task& task : step.tasks) {
    for (const Task::Relocation& relocation : task.relocations)
      buffers.insert(relocation.target.buffer);
  }
  return buffers;
}

NpuStep InSecondWindow(NpuStep step) {
  for (Task& task : step.tasks) MoveToSecondWindow(task);
  return step;
}

}  // namespace

JobPlan::JobPlan(const LoadedProgram& loaded, std::span<Buffer* const> buffers,
                 std::optional<int> core)
    : device_(loaded.device()) {
  const Program& program = loaded.program();
  const bool two = device_.info().cores.size() > 1;
  const bool halves = two && program.cores == Cores::kLayers && !core;
  const int lane = !two || program.cores != Cores::kFrames ? 0
                   : core                                  ? *core % 2
                                                           : loaded.NextLane();
  size_t turn = 0;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const auto* step = std::get_if<NpuStep>(&program.steps[i]);
    if (step == nullptr) continue;
    const auto later = std::span(program.steps).subspan(i + 1);
    Job job{.core = core, .queue = lane, .readbacks = ReadbacksOf(program, later, buffers)};
    for (const int b : BuffersOf(*step)) {
      (loaded.constants(b) == nullptr && !halves ? job.writes : job.reads).push_back(buffers[b]);
    }
    turn += !step->beside;
    if (halves) Order(job, step->beside, turn);
    const bool moves = job.queue == 1 && std::ranges::all_of(step->tasks, CanOverlap);
    const Submit& submit = moves
                               ? submits_.emplace_back(device_, InSecondWindow(*step), buffers, job)
                               : submits_.emplace_back(device_, *step, buffers, job);
    jobs_.push_back(&submit.job());
    together_.push_back(program.cores != Cores::kOne && !submit.watches() && !later.empty() &&
                        std::holds_alternative<NpuStep>(later[0]));
  }
  for (size_t i = together_.size(); i-- > 0;)
    together_[i] = together_[i] > 0 ? 1 + together_[i + 1] : 1;
}

// Each waits for what the other queue did in the turn before. Its own queue is in order anyway.
void JobPlan::Order(Job& job, bool beside, size_t turn) {
  const auto token = [&](size_t of_turn, bool of_second) {
    std::unique_ptr<Buffer>& held = tokens_[of_turn % 2][of_second];
    if (!held) held = device_.CreateBuffer(1);
    return held.get();
  };
  job.queue = beside;
  job.beside = beside;
  job.writes.push_back(token(turn, beside));
  job.reads.push_back(token(turn - 1, !beside));
}

size_t JobPlan::RunNext(std::vector<JobResult>& results) {
  const size_t first = results.size(), count = together_[first];
  if (count == 1) {
    results.push_back(submits_[first].Run());
  } else {
    device_.RunAll(std::span(jobs_).subspan(first, count), results);
  }
  if (results.back().status != JobStatus::kDone)
    Fail(ErrorKind::kDevice, "{}", Describe(results.back()));
  return count;
}

}  // namespace rocket
