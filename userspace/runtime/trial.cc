// SPDX-License-Identifier: MIT
#include "userspace/runtime/trial.h"

#include "userspace/runtime/job_plan.h"

namespace rocket {

Trial::Trial(const LoadedProgram& loaded, std::span<Buffer* const> buffers, const Segment& segment,
             std::optional<uint64_t> seed, int queue)
    : device_(loaded.device()),
      first_(segment.first),
      forms_(segment.forms),
      submit_(device_, segment.job, buffers,
              WithBuffers({.queue = queue}, loaded, segment.job, buffers)),
      memory_(*loaded.program().chip, segment.job, buffers, submit_.job()),
      before_(memory_.Read()) {
  if (seed) memory_.Scramble(before_, *seed);
  if (memory_.reads_floats() && loaded.program().chip->habits.floats_vary)
    tolerance_ = Tolerance::kDrift;
}

std::optional<std::string> Trial::ExpectAsOnSim() {
  Snapshot after = before_;
  const JobResult result = Emulate(*device_.info().chip, submit_.job(), after);
  if (result.status != JobStatus::kDone) return result.cause;
  expected_ = std::move(after);
  // A norm splits its products into two bytes, and one step of the upper is not a rounding error.
  tolerance_ = forms_.Has(Form::kNorm) ? Tolerance::kNone : Tolerance::kRounding;
  return std::nullopt;
}

void Trial::ExpectPresentMemory() { expected_ = memory_.Read(); }

Job Trial::Prepare(int core) const {
  memory_.Write(before_);
  Job job = submit_.job();
  job.core = core;
  return job;
}

std::optional<Failure> Trial::Judge(const JobResult& result) {
  // A job that never started says nothing about its Forms.
  if (result.status == JobStatus::kNotRun) Fail(ErrorKind::kDevice, "{}", Describe(result));
  if (result.status != JobStatus::kDone)
    return FailureOf(result.tasks_done, Describe(result), result);
  if (expected_.empty()) ExpectPresentMemory();
  const auto difference = FirstDifference(memory_, expected_, memory_.Read(), tolerance_);
  if (!difference) return std::nullopt;
  return FailureOf(difference->task, fmt::format("on core {}, {}", result.core, difference->what),
                   result);
}

Failure Trial::FailureOf(size_t task, const std::string& what, const JobResult& result) const {
  const Job& job = submit_.job();
  Recording recording{
      {memory_.Joined(before_), {{job.chained, job.tasks}}, {}, device_.info().chip}, result};
  for (MemoryRegion& after : memory_.Joined(memory_.Read())) {
    const bool same = after.contents == recording.image.regions[recording.returned.size()].contents;
    recording.returned.push_back(same ? Bytes() : std::move(after.contents));
  }
  return {forms_, fmt::format("task {}: {}", first_ + task, what), std::move(recording)};
}

}  // namespace rocket
