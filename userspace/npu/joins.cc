// SPDX-License-Identifier: MIT
#include "userspace/npu/joins.h"

#include <utility>

#include "userspace/program/touches.h"

namespace rocket::npu {
namespace {

class JobMerger {
 public:
  JobMerger(const hw::Chip& chip, const TaskDecoder& decoder) : chip_(chip), decoder_(decoder) {}

  void Add(Step step) {
    EndTurn();
    Append(std::move(step));
  }

  void Add(std::array<NpuStep, 2> pair) {
    const auto overlaps = [&](const Task& task) { return decoder_.CanOverlap(task); };
    if (!std::ranges::all_of(pair[0].tasks, overlaps) ||
        !std::ranges::all_of(pair[1].tasks, overlaps)) {
      for (NpuStep& job : pair) Add(NpuStep{std::move(job.tasks), job.chained});
      return;
    }
    for (const int core : {0, 1}) {
      Touches touches;
      touches.Add(chip_, decoder_, pair[core].tasks);
      if (touches.Clashes(touches_[1 - core]) || !HasRoom(open_[core], pair[core])) EndTurn();
    }
    for (const int core : {0, 1}) {
      touches_[core].Add(chip_, decoder_, pair[core].tasks);
      Extend(open_[core], std::move(pair[core]));
    }
  }

  void EndTurn() {
    open_[1].beside = !open_[0].tasks.empty();
    if (open_[1].beside && !open_[1].tasks.empty()) {
      steps_.insert(steps_.end(), std::move_iterator(open_.begin()),
                    std::move_iterator(open_.end()));
    } else {
      for (NpuStep& job : open_) Append(NpuStep{std::move(job.tasks), job.chained});
    }
    open_ = {};
    touches_ = {};
  }

  std::vector<Step> Finish() && {
    EndTurn();
    return std::move(steps_);
  }

 private:
  bool HasRoom(const NpuStep& job, const NpuStep& more) const {
    return std::cmp_less_equal(job.tasks.size() + more.tasks.size(), chip_.max_job_tasks);
  }

  static void Extend(NpuStep& job, NpuStep more) {
    job.chained &= more.chained || more.tasks.empty();
    std::ranges::move(more.tasks, std::back_inserter(job.tasks));
  }

  // A job for one core goes on with the one before, if that is for one core too.
  void Append(Step step) {
    auto* const job = std::get_if<NpuStep>(&step);
    auto* const last = steps_.empty() ? nullptr : std::get_if<NpuStep>(&steps_.back());
    if (job != nullptr && last != nullptr && !last->beside && HasRoom(*last, *job)) {
      Extend(*last, std::move(*job));
    } else if (job == nullptr || !job->tasks.empty()) {
      steps_.push_back(std::move(step));
    }
  }

  const hw::Chip& chip_;
  const TaskDecoder& decoder_;
  std::vector<Step> steps_;
  std::array<NpuStep, 2> open_;  // These are the jobs of the turn that is being filled.
  std::array<Touches, 2> touches_;
};

}  // namespace

void RemoveJoins(Program& program, const std::set<size_t>& turns, const TaskDecoder& decoder) {
  JobMerger merger(*program.chip, decoder);
  std::vector<Step>& steps = program.steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    auto* const next = i + 1 < steps.size() ? std::get_if<NpuStep>(&steps[i + 1]) : nullptr;
    if (turns.contains(i)) merger.EndTurn();
    if (next == nullptr || !next->beside) {
      merger.Add(std::move(steps[i]));
      continue;
    }
    merger.Add(std::array{std::get<NpuStep>(std::move(steps[i++])), std::move(*next)});
  }
  steps = std::move(merger).Finish();
}

}  // namespace rocket::npu
