// SPDX-License-Identifier: MIT
#include "userspace/runtime/job_plan.h"

#include <algorithm>
#include <set>

#include "userspace/npu/chips.h"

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

// Returns nothing if the step stays in the first lane, which it was compiled for.
std::optional<NpuStep> MovedToLane(const TaskDecoder& decoder, const NpuStep& step, int lane) {
  const auto overlaps = [&](const Task& task) { return decoder.CanOverlap(task); };
  if (lane == 0 || !std::ranges::all_of(step.tasks, overlaps)) return std::nullopt;
  NpuStep moved = step;
  for (Task& task : moved.tasks) decoder.MoveToLane(task, lane);
  return moved;
}

}  // namespace

Job WithBuffers(Job job, const LoadedProgram& loaded, const NpuStep& step,
                std::span<Buffer* const> buffers) {
  // A Program may have a buffer for each output, so a job lists only those that its tasks name.
  std::set<int> named;
  for (const Task& task : step.tasks) {
    for (const Task::Relocation& relocation : task.relocations)
      named.insert(relocation.target.buffer);
  }
  std::set<const Buffer*> listed;  // One buffer may stand for several of the Program's.
  for (const int b : named) {
    const bool only_read =
        loaded.constants(b) != nullptr || buffers[b]->imported() || buffers[b]->input_only();
    if (listed.insert(buffers[b]).second)
      (only_read ? job.reads : job.writes).push_back(buffers[b]);
  }
  return job;
}

JobPlan::JobPlan(const LoadedProgram& loaded, std::span<Buffer* const> buffers,
                 std::optional<int> core)
    : device_(loaded.device()) {
  const Program& program = loaded.program();
  const int lanes = std::clamp<int>(device_.info().cores.size(), 1, program.chip->cores);
  const bool splits = lanes > 1 && program.cores == Cores::kLayers && !core;
  int lane = program.cores != Cores::kFrames ? 0 : (core ? *core : loaded.NextLane()) % lanes;
  const auto turns = std::ranges::count_if(program.steps, [](const Step& step) {
    return std::holds_alternative<NpuStep>(step) && !std::get<NpuStep>(step).beside;
  });
  size_t turn = 0;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const auto* step = std::get_if<NpuStep>(&program.steps[i]);
    if (step == nullptr) continue;
    const auto later = std::span(program.steps).subspan(i + 1);
    if (splits) lane = step->beside ? (lane + 1) % lanes : 0;
    Job job = WithBuffers(
        {.core = core, .queue = lane, .readbacks = ReadbacksOf(program, later, buffers)}, loaded,
        *step, buffers);
    turn += !step->beside;
    if (splits) Order(job, step->beside, turn, turns > 1 ? lanes : 0);
    const std::optional<NpuStep> moved = MovedToLane(DecoderFor(*program.chip), *step, lane);
    const Submit& submit = submits_.emplace_back(device_, moved ? *moved : *step, buffers, job);
    jobs_.push_back(&submit.job());
    together_.push_back(program.cores != Cores::kOne && !submit.watches() && !later.empty() &&
                        std::holds_alternative<NpuStep>(later[0]));
  }
  for (size_t i = together_.size(); i-- > 0;)
    together_[i] = together_[i] > 0 ? 1 + together_[i + 1] : 1;
}

// Makes the job wait for what the other queues did in the turn before. Its own queue is in order
// anyway. A single turn has no `queues` to wait for.
void JobPlan::Order(Job& job, bool beside, size_t turn, int queues) {
  job.beside = beside;
  job.reads.insert(job.reads.end(), job.writes.begin(), job.writes.end());
  job.writes.clear();
  for (int queue = 0; queue < queues; ++queue) {
    const bool own = queue == job.queue;
    std::unique_ptr<Buffer>& token = tokens_[(own ? turn : turn - 1) % 2][queue];
    if (!token) token = device_.CreateBuffer(1);
    (own ? job.writes : job.reads).push_back(token.get());
  }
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
