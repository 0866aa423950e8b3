// SPDX-License-Identifier: MIT
#include "userspace/lab/replay/report_file.h"

#include <algorithm>

#include "userspace/base/base64.h"
#include "userspace/base/file.h"
#include "userspace/lab/replay/job_folder.h"

namespace rocket {
namespace {

Bytes Decode(const Json& text, size_t size) {
  Bytes bytes = DecodeBase64(text.get_ref<const std::string&>());
  Require(bytes.size() <= size, "a buffer of {} bytes has {} bytes of data", size, bytes.size());
  bytes.resize(size);
  return bytes;
}

JobStatus LoadStatus(const Json& name, int64_t version) {
  const auto* found = std::ranges::find(TestReport::kStatuses, name.get<std::string>());
  Require(found != std::end(TestReport::kStatuses), "{} is no job status", name.dump());
  const auto status = static_cast<JobStatus>(found - std::begin(TestReport::kStatuses));
  // Version 1 says "timed-out" of every job that failed on its core.
  return version == 1 && status == JobStatus::kTimedOut ? JobStatus::kStopped : status;
}

Recording LoadRecording(const Json& job, int64_t version, ImageBudget& budget) {
  Recording recording{
      .image = {.submits = {{job.at("chained"), LoadTasks(ChipOfJob(job), job, budget)}},
                .chip = &ChipOfJob(job)},
      .result = {LoadStatus(job.at("status"), version),
                 static_cast<int>(Member(job, "core", INT32_MIN, INT32_MAX)),
                 static_cast<size_t>(Member(job, "tasks_done")), job.value("cause", "")}};
  for (const Json& buffer : List(job, "buffers")) {
    const size_t size = budget.Spend(Member(buffer, "size", 1));
    recording.image.regions.push_back({static_cast<uint32_t>(Member(buffer, "address")),
                                       Decode(buffer.at("before"), size),
                                       fmt::format("buffer{}", recording.returned.size())});
    recording.returned.push_back(buffer.contains("after") ? Decode(buffer["after"], size)
                                                          : Bytes());
  }
  return recording;
}

}  // namespace

bool IsTestReport(const Json& file) {
  return file.contains("format") && file["format"] == TestReport::kFormat;
}

TestReport LoadTestReport(const std::string& path, const Json& file) {
  return ReadingJson(path, [&] {
    const int64_t version = Member(file, "version", 1);
    Require(version <= TestReport::kFormatVersion, "a report of version {} needs a newer rocket",
            version);
    TestReport report;
    file.at("system").get_to(report.system);
    file.at("device_tree").get_to(report.device_tree);
    report.unfinished = file.value("unfinished", "");
    ImageBudget budget;
    for (const Json& entry : List(file, "results", true)) {
      TestReport::Result& result = report.results.emplace_back();
      entry.at("name").get_to(result.name);
      entry.at("passed").get_to(result.passed);
      entry.at("notes").get_to(result.notes);
      result.answer = entry.value("answer", "");
      if (entry.contains("job")) result.job = LoadRecording(entry["job"], version, budget);
    }
    return report;
  });
}

void SaveTestReport(const std::string& path, const TestReport& report) {
  WriteFile(path, EncodeTestReport(report));
}

}  // namespace rocket
