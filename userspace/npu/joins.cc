// SPDX-License-Identifier: MIT
#include "userspace/npu/joins.h"

#include <set>
#include <utility>

#include "userspace/program/touches.h"

namespace rocket::npu {
namespace {

void AddTouches(const hw::Chip& chip, const TaskDecoder& decoder, const NpuStep& step,
                Touches& touches) {
  TaskFields fields(chip);
  for (const Task& task : step.tasks) {
    fields.Apply(task);
    for (const Access& access : decoder.Decode(fields).accesses) {
      if (const std::optional<BufferRef> base = fields.Target(*access.base))
        touches.Add(*base + access.offset, access.size, access.writes());
    }
  }
}

const NpuStep* JobAt(const std::vector<Step>& steps, size_t index) {
  return index < steps.size() ? std::get_if<NpuStep>(&steps[index]) : nullptr;
}

bool StartsPair(const std::vector<Step>& steps, size_t index) {
  return JobAt(steps, index + 1) != nullptr && JobAt(steps, index + 1)->beside;
}

// Returns how much sooner two jobs end side by side than one after the other.
double GainOf(const hw::Chip& chip, const TaskDecoder& decoder, const NpuStep& first,
              const NpuStep& second) {
  cost::Traffic all;
  const auto time_of = [&](const NpuStep& job) {
    TaskFields fields(chip);
    double time = 0;
    for (const Task& task : job.tasks) {
      fields.Apply(task);
      const cost::Traffic traffic = decoder.Decode(fields).traffic;
      time += cost::TaskTime(chip, traffic);
      all += traffic;
    }
    return time;
  };
  const double one = time_of(first), other = time_of(second);
  return one + other - std::max({one, other, cost::MemoryTime(chip, all, 2)});
}

// Each pair that stays costs a hand-over, and so does each stretch of single jobs after one. This
// returns the pairs that stay in the cheapest choice, by the index of their first job.
std::set<size_t> PairsWorthKeeping(const Program& program, const TaskDecoder& decoder) {
  const double hand_over = cost::kHandOver + program.chip->rates.start_time;
  struct Choice {
    double time;
    std::set<size_t> kept;
  };
  // These are the best choices so far that end in a single job, and in a pair.
  Choice single{0}, paired{0};
  const std::vector<Step>& steps = program.steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Choice best = single.time <= paired.time ? single : paired;
    if (JobAt(steps, i) == nullptr) {
      single = {best.time + hand_over, best.kept};
      paired = best;
      continue;
    }
    if (paired.time + hand_over < single.time) single = {paired.time + hand_over, paired.kept};
    paired = {HUGE_VAL};
    if (!StartsPair(steps, i)) continue;
    paired = {best.time + hand_over -
                  GainOf(*program.chip, decoder, *JobAt(steps, i), *JobAt(steps, i + 1)),
              best.kept};
    paired.kept.insert(i++);
  }
  return single.time <= paired.time ? single.kept : paired.kept;
}

void UndoPoorSplits(Program& program, const TaskDecoder& decoder) {
  const std::set<size_t> kept = PairsWorthKeeping(program, decoder);
  std::vector<Step> steps;
  bool open = false;  // The latest step is a job that more tasks may join.
  for (size_t i = 0; i < program.steps.size(); ++i) {
    auto* const job = std::get_if<NpuStep>(&program.steps[i]);
    const bool alone = job != nullptr && !kept.contains(i - job->beside);
    if (alone) job->beside = false;
    NpuStep* const last = open && alone ? &std::get<NpuStep>(steps.back()) : nullptr;
    if (last != nullptr && last->chained == job->chained &&
        std::ssize(last->tasks) + std::ssize(job->tasks) <= program.chip->max_job_tasks) {
      std::ranges::move(job->tasks, std::back_inserter(last->tasks));
    } else {
      steps.push_back(std::move(program.steps[i]));
    }
    open = alone;
  }
  program.steps = std::move(steps);
}

void MergePairs(Program& program, const TaskDecoder& decoder) {
  const hw::Chip& chip = *program.chip;
  std::vector<Step> steps;
  std::optional<std::array<Touches, 2>> open;  // This is set if `steps` ends with a pair of jobs.
  for (size_t i = 0; i < program.steps.size(); ++i) {
    if (!StartsPair(program.steps, i)) {
      steps.push_back(std::move(program.steps[i]));
      open.reset();
      continue;
    }
    const std::span<Step, 2> pair(&program.steps[i++], 2);
    bool joins = !open;
    for (int core = 0; core < 2 && !joins; ++core) {
      const auto& next = std::get<NpuStep>(pair[core]);
      Touches touches;
      AddTouches(chip, decoder, next, touches);
      const size_t tasks =
          std::get<NpuStep>(steps.end()[core - 2]).tasks.size() + next.tasks.size();
      joins = touches.Clashes((*open)[1 - core]) || std::cmp_greater(tasks, chip.max_job_tasks);
    }
    if (joins) open.emplace();
    for (int core = 0; core < 2; ++core) {
      auto& next = std::get<NpuStep>(pair[core]);
      AddTouches(chip, decoder, next, (*open)[core]);
      if (joins) {
        steps.emplace_back(std::move(next));
      } else {
        std::ranges::move(next.tasks,
                          std::back_inserter(std::get<NpuStep>(steps.end()[core - 2]).tasks));
      }
    }
  }
  program.steps = std::move(steps);
}

}  // namespace

void RemoveJoins(Program& program, const TaskDecoder& decoder) {
  MergePairs(program, decoder);
  UndoPoorSplits(program, decoder);
}

}  // namespace rocket::npu
