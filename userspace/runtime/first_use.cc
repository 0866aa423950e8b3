// SPDX-License-Identifier: MIT
#include "userspace/runtime/first_use.h"

#include <algorithm>
#include <utility>

#include "userspace/base/text.h"
#include "userspace/device/open.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/basic_forms.h"
#include "userspace/runtime/failure_report.h"
#include "userspace/runtime/program_cache.h"
#include "userspace/runtime/program_check.h"
#include "userspace/runtime/verdicts.h"

namespace rocket {
namespace {

bool Emulates(const Program& program) {
  return std::ranges::any_of(program.steps, [](const Step& step) {
    return std::holds_alternative<NpuStep>(step) && std::get<NpuStep>(step).emulated;
  });
}

// Makes a network's Programs, and keeps the latest, which is often asked for again.
class Candidates {
 public:
  explicit Candidates(ProgramMaker make) : make_(std::move(make)) {}

  const Program& Without(FormSet dropped) {
    if (dropped_ != dropped) {
      latest_ = {};
      latest_ = make_(dropped);
      dropped_ = dropped;
    }
    return latest_;
  }

 private:
  ProgramMaker make_;
  std::optional<FormSet> dropped_;
  Program latest_;
};

class FirstUse {
 public:
  FirstUse(const Device& device, const ProgramMaker& make, const std::string& source)
      : device_(device), network_(make), source_(source) {}

  Program Run() {
    if (std::optional<Program> known = Known(); known && verdicts_.froze().empty())
      return std::move(*known);
    const Cache::Lock lock(cache_);
    // Another process may have checked the same Program while this one waited.
    verdicts_ = Verdicts(cache_, device_.info());
    for (const Form form : verdicts_.froze().List())
      untold_.push_back({{form}, verdicts_.reasons().at(DefOf(form).name)});
    if (!untold_.empty()) verdicts_.Save();
    std::optional<Program> program = Known();
    if (!program) {
      TryBasicForms();
      program = Settle(network_);
      programs_.Keep(source_, verdicts_.failed(), *program);
    }
    if (!untold_.empty()) {
      Tell(
          fmt::format("this NPU failed its check in {}. A slower stand-in, at worst on the CPU, "
                      "gives the right results. {}",
                      DescribeFailures(untold_), ReportFailures(cache_, device_.info(), untold_)));
    }
    return std::move(*program);
  }

  // Tries only the tasks that are not like those in `passed`, unless one of them fails.
  Program RunLikeOthers(CheckedTasks& passed) {
    Program program = network_.Without(verdicts_.failed());
    CheckedTasks more = passed;
    const std::vector<NpuStep> jobs = more.AddNew(program);
    if (more.forms() == passed.forms() && (jobs.empty() || PassesWith(program, jobs))) {
      passed = std::move(more);
      return program;
    }
    program = Run();
    passed.AddNew(program);
    return program;
  }

 private:
  bool PassesWith(Program program, const std::vector<NpuStep>& jobs) {
    program.steps.assign(jobs.begin(), jobs.end());
    const Cache::Lock lock(cache_);
    verdicts_ = Verdicts(cache_, device_.info());
    return verdicts_.froze().empty() && !Try(program, verdicts_.failed());
  }

  // Returns the network's Program if it has passed on this board before.
  std::optional<Program> Known() {
    const FormSet failed = verdicts_.failed();
    if (std::optional<Program> kept = programs_.Find(source_, failed)) return kept;
    const std::optional<FormSet> without = programs_.PassOf(network_.Without(failed));
    if (!without) return std::nullopt;
    programs_.Keep(source_, failed, network_.Without(failed | *without));
    return network_.Without(failed | *without);
  }

  void TryBasicForms() {
    const FormSet needed = FormsOf(network_.Without(verdicts_.failed()));
    for (const BasicForm& basic : BasicForms(*device_.info().chip)) {
      if (!(needed - verdicts_.passed() - verdicts_.failed()).Has(basic.form)) continue;
      Candidates tiny([&](FormSet dropped) {
        return Compile(basic.graph, CompileOptions(basic.options).Forbid(dropped));
      });
      Settle(tiny);
    }
  }

  // Returns a Program that passes, and records the verdicts on the way to it.
  Program Settle(Candidates& candidates) {
    std::map<Form, Failure> failures;
    Program program = candidates.Without(Search(candidates, failures));
    // The vendor's tasks have more in them than their Forms. And emulation stands in for a whole
    // task, so it does not show which of several suspects is at fault. Such a verdict holds only
    // for this Program.
    FormSet local;
    for (auto& [form, failure] : failures) {
      local.Add(form, program.foreign || (Emulates(program) && failure.suspects != FormSet{form}));
      if (!local.Has(form)) {
        failure.suspects = {form};
        verdicts_.Drop(form, failure.what);
      }
      untold_.push_back(std::move(failure));
    }
    if (!program.foreign) verdicts_.Pass(FormsOf(program));
    verdicts_.Save();
    if (!local.empty()) programs_.NotePass(candidates.Without(verdicts_.failed()), local);
    return program;
  }

  // Drops one suspect after another until a Program passes, and then takes back each that it can.
  // It returns all the Forms to do without, and leaves a failure for each that it has added.
  FormSet Search(Candidates& candidates, std::map<Form, Failure>& failures) {
    FormSet dropped = verdicts_.failed(), last;
    while (std::optional<Failure> failure = Try(candidates.Without(dropped), dropped)) {
      if (failure->suspects.empty()) {
        for (const Form form : last.List()) untold_.push_back(failures.at(form));
        untold_.push_back(*failure);
        Fail(ErrorKind::kDevice, "this NPU fails in tasks that have no stand-in: {}. {}",
             DescribeFailures(untold_), ReportFailures(cache_, device_.info(), untold_));
      }
      const Form form = failure->suspects.List().back();
      last = {form};
      dropped |= last;
      failures[form] = std::move(*failure);
    }
    for (const Form form : (dropped - verdicts_.failed() - last).List()) {
      const FormSet fewer = dropped - FormSet{form};
      if (std::optional<Failure> failure = Try(candidates.Without(fewer), fewer)) {
        failures[form] = std::move(*failure);
      } else {
        dropped = fewer;
        failures.erase(form);
      }
    }
    return dropped;
  }

  // Returns those of `forms` that have never been seen to work, or all of them if each has.
  FormSet Likeliest(FormSet forms, FormSet passed) const {
    const FormSet untried = forms - passed - verdicts_.passed();
    return untried.empty() ? forms : untried;
  }

  std::optional<Failure> Try(const Program& program, FormSet dropped) {
    if (programs_.PassOf(program) == FormSet()) return std::nullopt;
    // The note is on the disk before the tasks start, in case they stop the whole machine.
    FormSet noted;
    const auto note = [&](FormSet forms, FormSet passed) {
      const FormSet suspects = Likeliest(forms, passed);
      if (std::exchange(noted, suspects) != suspects) verdicts_.Save(suspects);
    };
    CheckResult result;
    try {
      // As a client of its own, the check can harm no job that the caller runs meanwhile.
      result = CheckProgram(*OpenDevice(device_.info().name), program, note);
    } catch (...) {
      note({}, {});
      throw;
    }
    note({}, {});
    if (result.failure) {
      FormSet& suspects = result.failure->suspects;
      suspects = Likeliest(suspects - dropped, result.passed);
      return result.failure;
    }
    programs_.NotePass(program, {});
    if (!result.unmodelled.empty()) {
      Tell(
          "warning: the sim cannot compute some tasks, so they were only seen to end, and to give "
          "the same on each core; " +
          result.unmodelled);
    }
    return std::nullopt;
  }

  const Device& device_;
  Candidates network_;
  const std::string& source_;
  const Cache cache_;
  Verdicts verdicts_{cache_, device_.info()};
  const ProgramCache programs_{cache_, verdicts_.board()};
  std::vector<Failure> untold_;  // The user is told of them all in one message.
};

}  // namespace

Program CheckedProgram(const Device& device, const ProgramMaker& make, const std::string& source) {
  return device.info().identity.empty() ? make({}) : FirstUse(device, make, source).Run();
}

std::optional<Program> KeptProgram(const Device& device, const std::string& source) {
  const Cache cache;
  const Verdicts verdicts(cache, device.info());
  if (!verdicts.froze().empty()) return std::nullopt;
  return ProgramCache(cache, verdicts.board()).Find(source, verdicts.failed());
}

Program CheckedLikeOthers(const Device& device, const ProgramMaker& make, CheckedTasks& passed) {
  if (device.info().identity.empty()) return make({});
  return FirstUse(device, make, "").RunLikeOthers(passed);
}

FormSet FailedForms(const Device& device) {
  return device.info().identity.empty() ? FormSet() : Verdicts(Cache(), device.info()).failed();
}

}  // namespace rocket
