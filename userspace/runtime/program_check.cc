// SPDX-License-Identifier: MIT
#include "userspace/runtime/program_check.h"

#include <algorithm>
#include <deque>
#include <set>

#include "userspace/npu/chips.h"

namespace rocket {
namespace {

// A set of a Program's buffers, as a Session would have.
struct TrialBuffers {
  explicit TrialBuffers(const LoadedProgram& loaded) {
    for (size_t i = 0; i < loaded.program().buffers.size(); ++i) {
      Buffer* const shared = loaded.constants(i);
      all.push_back(shared != nullptr ? shared : own.emplace_back(loaded.CreateBuffer(i)).get());
    }
  }

  std::vector<std::unique_ptr<Buffer>> own;
  std::vector<Buffer*> all;
};

// Remembers runs of tasks by their words, which hold everything but their addresses.
class SeenTasks {
 public:
  bool IsNew(const NpuStep& job) {
    std::vector<uint64_t> words{job.chained};
    for (const Task& task : job.tasks)
      words.insert(words.end(), task.words.begin(), task.words.end());
    return seen_.insert(std::move(words)).second;
  }

 private:
  std::set<std::vector<uint64_t>> seen_;
};

// Each of its functions that returns false has noted a failure.
class Checker {
 public:
  Checker(Device& device, const Program& program, const Announcer& announce)
      : loaded_(device, program, LoadedProgram::HostCopy::kKeep), announce_(announce) {
    SeenTasks seen;
    size_t first = 0;
    for (const Step& step : program.steps) {
      const auto* job = std::get_if<NpuStep>(&step);
      if (job == nullptr) continue;
      if (job->emulated || seen.IsNew(*job)) {
        WholeJob& whole = jobs_.emplace_back(WholeJob{{first, *job}, SegmentsOf(program, *job)});
        for (Segment& segment : whole.segments) {
          segment.first += first;
          whole.all.forms |= segment.forms;
        }
        // Once its segments have passed, all that is new in a chain is the links.
        if (job->chained && job->tasks.size() > 1) whole.all.forms = {Form::kChain};
      }
      first += job->tasks.size();
    }
  }

  CheckResult Run() && {
    const auto each = [&](bool (Checker::*round)(const WholeJob&), bool emulated) {
      return std::ranges::all_of(jobs_, [&](const WholeJob& job) {
        return job.all.job.emulated != emulated || (this->*round)(job);
      });
    };
    if (each(&Checker::TryStandIn, true) && TrySegmentsOnNoise() && each(&Checker::TryJob, false))
      each(&Checker::TryOnAllCoresAtOnce, false);
    result_.passed = passed_;
    return std::move(result_);
  }

 private:
  struct WholeJob {
    Segment all;
    std::vector<Segment> segments;
  };

  using TrialPtr = std::shared_ptr<Trial>;

  TrialPtr NewTrial(const Segment& segment, bool on_noise) {
    return std::make_shared<Trial>(loaded_, buffers_.all, segment,
                                   on_noise ? std::optional(segment.first) : std::nullopt);
  }

  bool TryStandIn(const WholeJob& job) {
    if (const auto why = NewTrial(job.all, true)->ExpectAsOnSim())
      result_.failure = {.what = "the sim cannot stand in for it: " + *why};
    return !result_.failure;
  }

  // Returns how many lanes the job's tasks can be moved to when the Program runs.
  int LanesOf(const NpuStep& job) const {
    const auto overlaps = [&](const Task& task) { return decoder_.CanOverlap(task); };
    const bool moves = program_.cores != Cores::kOne && std::ranges::all_of(job.tasks, overlaps);
    return moves ? std::min<int>(cores_.size(), program_.chip->cores) : 1;
  }

  Segment InLane(Segment segment, int lane) const {
    if (lane == 0) return segment;
    for (Task& task : segment.job.tasks) decoder_.MoveToLane(task, lane);
    segment.forms.Add(Form::kSecondWindow);
    return segment;
  }

  // The best-known Forms go first, so that a failure has as few suspects as can be.
  bool TrySegmentsOnNoise() {
    SeenTasks seen;
    std::map<FormSet, std::vector<Segment>> by_forms;
    for (const WholeJob& job : jobs_) {
      for (int lane = 0; !job.all.job.emulated && lane < LanesOf(job.all.job); ++lane) {
        for (const Segment& segment : job.segments) {
          Segment moved = InLane(segment, lane);
          if (seen.IsNew(moved.job)) by_forms[moved.forms].push_back(std::move(moved));
        }
      }
    }
    for (const auto& [forms, segments] : by_forms) {
      announce_(forms, passed_);
      for (const Segment& segment : segments) {
        const TrialPtr trial = NewTrial(segment, true);
        if (const auto why = trial->ExpectAsOnSim(); why && result_.unmodelled.empty())
          result_.unmodelled = fmt::format("from task {} on: {}", segment.first, *why);
        if (!OnEachCore(trial)) return false;
      }
      passed_ |= forms;
    }
    return true;
  }

  // Each segment gets what the ones before have computed, so its values are as in real use. Run as
  // a whole, the job must then give the very same bytes.
  bool TryJob(const WholeJob& job) {
    announce_(job.all.forms, passed_);
    const TrialPtr whole = NewTrial(job.all, true);
    whole->Prepare(cores_.back());
    for (const Segment& segment : job.segments) {
      const TrialPtr trial = NewTrial(segment, false);
      // The tiles of a matrix product are alike, and they read only the noise.
      if (segment.job.chained || tiles_seen_.IsNew(segment.job)) trial->ExpectAsOnSim();
      if (!Attempt(trial, cores_.back())) return false;
    }
    whole->ExpectPresentMemory();
    return OnEachCore(whole) && Attempt(whole, cores_[0]);
  }

  // A copy of the job runs in each lane, first alone and then beside the others.
  bool TryOnAllCoresAtOnce(const WholeJob& job) {
    const size_t lanes = LanesOf(job.all.job);
    if (lanes == 1) return true;
    const Segment all{job.all.first, job.all.job, {Form::kSecondWindow}};
    announce_(all.forms, passed_);
    std::deque<TrialBuffers> buffers;
    std::deque<Trial> trials;
    for (size_t lane = 0; lane < lanes; ++lane) {
      trials.emplace_back(loaded_, buffers.emplace_back(loaded_).all, InLane(all, lane), lane,
                          lane);
      result_.failure = trials[lane].Run(cores_[0]);
      if (result_.failure) return false;
    }
    for (size_t turn = 0; turn < lanes && !result_.failure; ++turn) {
      std::vector<Job> jobs(lanes);
      std::vector<const Job*> queued(lanes);
      for (size_t lane = 0; lane < lanes; ++lane) {
        jobs[lane] = trials[lane].Prepare(cores_[(lane + turn) % lanes]);
        jobs[lane].beside = lane > 0;
        queued[lane] = &jobs[lane];
      }
      std::vector<JobResult> results;
      device_.RunAll(queued, results);
      for (size_t lane = 0; lane < results.size() && !result_.failure; ++lane)
        result_.failure = trials[lane].Judge(results[lane]);
    }
    return !result_.failure;
  }

  bool OnEachCore(const TrialPtr& trial) {
    return std::ranges::all_of(cores_, [&](int core) { return Attempt(trial, core); });
  }

  bool Attempt(const TrialPtr& trial, int core) {
    result_.failure = trial->Run(core);
    if (result_.failure) {
      BlameEarlierJob(*trial, core);
      return false;
    }
    latest_.emplace_front(trial, core);
    latest_.resize(std::min(latest_.size(), cores_.size()));
    return true;
  }

  // If the trial is right on a rested NPU, and wrong after an earlier one, that one did the harm.
  void BlameEarlierJob(Trial& trial, int core) {
    device_.Rest();
    // It may also harm itself, when it runs again.
    if (trial.Run(core) || trial.Run(core)) return;
    for (const auto& [earlier, its_core] : latest_) {
      device_.Rest();
      if (earlier->Run(its_core) || !trial.Run(core)) continue;
      result_.failure->suspects = earlier->forms();
      result_.failure->what = "it spoilt the next job, in " + result_.failure->what;
      return;
    }
  }

  const LoadedProgram loaded_;
  const Announcer& announce_;
  Device& device_ = loaded_.device();
  const Program& program_ = loaded_.program();
  const TaskDecoder& decoder_ = DecoderFor(*program_.chip);
  const std::vector<int>& cores_ = device_.info().cores;
  TrialBuffers buffers_{loaded_};
  std::vector<WholeJob> jobs_;  // Of jobs that have the same words, this has only the first.
  SeenTasks tiles_seen_;
  std::deque<std::pair<TrialPtr, int>> latest_;  // These ran last, each on its core.
  FormSet passed_;
  CheckResult result_;
};

}  // namespace

CheckResult CheckProgram(Device& device, const Program& program, const Announcer& announce) {
  return Checker(device, program, announce).Run();
}

}  // namespace rocket
