// SPDX-License-Identifier: MIT
#include "userspace/npu/segments.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "userspace/npu/chips.h"

namespace rocket {
namespace {

struct TaskNeeds {
  FormSet forms;
  size_t earliest;  // No task before this one has left anything that the task uses.
};

std::vector<TaskNeeds> NeedsOf(const Program& program, const NpuStep& job) {
  const TaskDecoder& decoder = DecoderFor(*program.chip);
  std::vector<TaskNeeds> needs;
  TaskFields fields(*program.chip);
  size_t table = 0;
  for (const Task& task : job.tasks) {
    const size_t index = needs.size();
    fields.Apply(task);
    TaskNeeds& own = needs.emplace_back(TaskNeeds{FormsOfTask(program, fields), index});
    if (!fields.table_entries().empty()) table = index;
    if (index > 0 && (decoder.NeedsChain(task) || decoder.Decode(fields).keeps_weights))
      own.earliest = index - 1;
    // No other task may run between a resize and the tasks that end it.
    if (index > 0 && own.forms.Has(Form::kNearestResize) &&
        needs[index - 1].forms.Has(Form::kNearestResize)) {
      own.earliest = index - 1;
    }
    if (own.forms.Has(Form::kTable)) own.earliest = std::min(own.earliest, table);
    // Another compiler's task may write only the registers that differ from an earlier task's.
    if (program.foreign) {
      TaskFields alone(*program.chip);
      alone.Apply(task);
      if (!decoder.CheckRegisters(alone, [](const Finding&) {})) own.earliest = 0;
    }
  }
  return needs;
}

// Returns `forms`, along with those that `job` adds by chaining such tasks.
FormSet WithChain(FormSet forms, const NpuStep& job) {
  const bool chains = job.chained && job.tasks.size() > 1;
  forms.Add(Form::kChain, chains);
  forms.Add(Form::kChainedTable, chains && forms.Has(Form::kTable));
  return forms;
}

}  // namespace

std::vector<Segment> SegmentsOf(const Program& program, const NpuStep& job) {
  const std::vector<TaskNeeds> needs = NeedsOf(program, job);
  std::vector<Segment> segments;
  for (size_t end = needs.size(); end > 0; end = segments.back().first) {
    size_t first = end - 1;
    FormSet forms;
    for (size_t i = end; i-- > first;) {
      first = std::min(first, needs[i].earliest);
      forms |= needs[i].forms;
    }
    NpuStep part{{job.tasks.begin() + first, job.tasks.begin() + end}, job.chained};
    forms = WithChain(forms, part);
    segments.push_back({first, std::move(part), forms});
  }
  std::ranges::reverse(segments);
  return segments;
}

FormSet FormsOf(const Program& program) {
  FormSet forms;
  for (const Step& step : program.steps) {
    const auto* job = std::get_if<NpuStep>(&step);
    if (job == nullptr || job->emulated) continue;
    FormSet own;
    for (const TaskNeeds& task : NeedsOf(program, *job)) own |= task.forms;
    forms |= WithChain(own, *job);
    forms.Add(Form::kSecondWindow, program.cores != Cores::kOne);
  }
  return forms;
}

std::map<size_t, FormSet> FormsByOperator(const Program& program) {
  std::map<size_t, FormSet> forms;
  for (const Step& step : program.steps) {
    const auto* job = std::get_if<NpuStep>(&step);
    if (job == nullptr || job->emulated) continue;
    const std::vector<TaskNeeds> needs = NeedsOf(program, *job);
    for (size_t i = 0; i < needs.size(); ++i) {
      if (const std::optional<int> op = job->tasks[i].op) forms[*op] |= needs[i].forms;
    }
  }
  return forms;
}

Program WithEmulatedPooling(Program program) {
  const TaskDecoder& decoder = DecoderFor(*program.chip);
  const auto pools = [&](const Task& task) { return decoder.KindOf(task) == TaskKind::kPooling; };
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    const auto* job = std::get_if<NpuStep>(&step);
    if (job == nullptr || job->emulated || std::ranges::none_of(job->tasks, pools)) {
      steps.push_back(std::move(step));
      continue;
    }
    program.cores = Cores::kOne;
    NpuStep* open = nullptr;
    const Task *table = nullptr, *loaded = nullptr;
    TaskFields fields(*program.chip);
    for (const Task& task : job->tasks) {
      if (open == nullptr || open->emulated != pools(task)) {
        open =
            &std::get<NpuStep>(steps.emplace_back(NpuStep{{}, job->chained, false, pools(task)}));
        loaded = nullptr;
      }
      fields.Apply(task);
      if (!fields.table_entries().empty()) loaded = table = &task;
      // A table does not outlast its job.
      if (loaded != table && decoder.Decode(fields).lookup != nullptr)
        open->tasks.push_back(*(loaded = table));
      open->tasks.push_back(task);
      if (!open->emulated || !task.op) continue;
      program.placements[*task.op].why_cpu = "the driver would time a pooling task out";
      program.placements[*task.op].declined = true;
    }
  }
  program.steps = std::move(steps);
  for (Step& step : program.steps) {
    if (auto* job = std::get_if<NpuStep>(&step)) job->beside &= program.cores != Cores::kOne;
  }
  return program;
}

Program WithStandIns(Program program, FormSet dropped) {
  const FormSet used = dropped.empty() ? FormSet() : FormsOf(program);
  if (used - dropped == used) return program;
  const FormSet of_chains{Form::kChain, Form::kChainedTable};
  std::vector<Step> steps;
  for (Step& step : program.steps) {
    const auto* job = std::get_if<NpuStep>(&step);
    if (job == nullptr || job->emulated) {
      steps.push_back(std::move(step));
      continue;
    }
    NpuStep* open = nullptr;
    for (auto& [first, part, forms] : SegmentsOf(program, *job)) {
      const FormSet lost = forms - (forms - dropped);
      part.emulated = !(lost - of_chains).empty() || (!lost.empty() && forms.Has(Form::kKeptRows));
      part.chained &= part.emulated || (lost.empty() && !dropped.Has(Form::kChain));
      for (const Task& task : part.tasks) {
        if (!part.emulated || !task.op) continue;
        program.placements[*task.op].why_cpu = fmt::format(
            "it is emulated, since this NPU fails in {}", fmt::join(lost.Names(), ", "));
        program.placements[*task.op].declined = true;
      }
      if (open != nullptr && open->chained == part.chained && open->emulated == part.emulated) {
        std::ranges::move(part.tasks, std::back_inserter(open->tasks));
      } else {
        open = &std::get<NpuStep>(steps.emplace_back(std::move(part)));
      }
    }
  }
  program.steps = std::move(steps);
  program.cores = Cores::kOne;
  return program;
}

}  // namespace rocket
