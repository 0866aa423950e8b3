// SPDX-License-Identifier: MIT
#include "userspace/lab/evidence/stream.h"

#include <filesystem>

#include "userspace/frontends/model.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/lab/evidence/vendor_program.h"
#include "userspace/lab/evidence/words.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/lab/replay/report_file.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compile.h"
#include "userspace/program/saved.h"
#include "userspace/program/task_fields.h"

namespace rocket::evidence {
namespace {

Program OfReport(const TestReport& report) {
  Program all;
  for (const TestReport::Result& result : report.results) {
    if (!result.job) continue;
    Program one = ToProgram(result.job->image);
    for (Task& task : std::get<NpuStep>(one.steps[0]).tasks) {
      for (auto& [word, target] : task.relocations) target.buffer += std::ssize(all.buffers);
    }
    all.chip = one.chip;
    all.steps.push_back(std::move(one.steps[0]));
    for (BufferPlan& buffer : one.buffers) {
      buffer.name = result.name + "/" + buffer.name;
      all.buffers.push_back(std::move(buffer));
    }
  }
  return all;
}

Program OfJson(const std::string& path, const Json& file, const std::string& plan) {
  if (IsTestReport(file)) return OfReport(LoadTestReport(path, file));
  if (file.contains("submits")) {
    const JobImage image = LoadJobFolder(path, file);
    return WithContext(path, [&] { return ToProgram(image); });
  }
  return ReadingJson(path, [&] {
    if (IsVendorCase(file)) return VendorProgram(file, plan);
    Require(file.contains("tasks") && !file["tasks"].is_null(), "it holds no command words");
    const hw::Chip& chip = hw::DefaultChip();
    NpuStep step;
    for (const Json& task : List(file, "tasks"))
      step.tasks.push_back(TaskFromWords(chip, WordsOf(chip, task)));
    return Program{.steps = {step}};
  });
}

}  // namespace

bool IsBareStream(const std::string& path) {
  // Looking into a pipe would empty it.
  std::error_code absent;
  if (std::filesystem::is_fifo(path, absent)) return false;
  SourceFile file(JobFileOf(path));
  return LooksLikeJson(file.contents());
}

Program LoadStream(const std::string& path, const StreamOptions& options) {
  const std::string file = JobFileOf(path);
  SourceFile source(file);
  const SharedBytes& contents = source.contents();
  if (LooksLikeJson(contents)) return OfJson(file, ParseJson(file, contents), options.plan);
  if (IsSavedProgram(contents))
    return WithContext(file, [&] { return DecodeProgram(contents, DecoderFor); });
  if (LooksLikeRknn(contents))
    return WithContext(file, [&] { return RknnTasks(contents, options.plan); });
  if (LooksLikeModel(contents)) {
    return Compile(WithContext(file, [&] { return ImportModel(source); }), options.compile);
  }
  return WithContext(file, [&] {
    return Program{.steps = {SplitIntoTasks(hw::DefaultChip(), ParseWords(contents))}};
  });
}

}  // namespace rocket::evidence
