// SPDX-License-Identifier: MIT
#include "userspace/lab/replay/replay.h"

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/device/open.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/lab/replay/report_file.h"

namespace rocket::cli {
namespace {

// Gives each job a device. The sim stands for the job's own chip, unless its name has chosen one.
class Devices {
 public:
  explicit Devices(const Options& options) : chosen_(OpenChosenDevice(options)) {}

  const std::string& name() const { return chosen_->info().name; }

  Device& For(const hw::Chip& chip) {
    if (&chip == chosen_->info().chip || name() != "sim") return *chosen_;
    std::unique_ptr<Device>& other = others_[&chip];
    if (!other) other = OpenDevice(fmt::format("sim:{}", chip.name));
    return *other;
  }

 private:
  std::unique_ptr<Device> chosen_;
  std::map<const hw::Chip*, std::unique_ptr<Device>> others_;
};

// A job that fails on the NPU is one more result, so that the others still run.
Json ReplayFolder(Devices& devices, const std::string& path, const JobImage& image,
                  std::optional<int> core) {
  try {
    const ReplayResult result =
        WithContext(path, [&] { return Replay(devices.For(*image.chip), image, core); });
    for (const std::string& warning : result.warnings) {
      fmt::print(stderr, "rocket: warning: {}: {}\n", Printable(path), warning);
    }
    std::string summary =
        fmt::format("{}: {} of {} values as expected, largest difference {}", path,
                    result.compared - result.wrong, result.compared, result.largest_difference);
    if (result.wrong != 0) summary += "; first wrong: " + result.first_wrong;
    return {{"job", path},
            {"passed", result.wrong == 0},
            {"summary", summary},
            {"compared", result.compared},
            {"wrong", result.wrong},
            {"largest_difference", result.largest_difference},
            {"warnings", result.warnings}};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
    return {{"job", path}, {"passed", false}, {"summary", error.what()}};
  }
}

std::vector<Json> ReplayReport(Devices& devices, const std::string& path, const TestReport& report,
                               std::optional<int> core) {
  if (!report.unfinished.empty()) {
    fmt::print(stderr, "rocket: {} ends at or after the start of {}\n", Printable(path),
               Printable(report.unfinished));
  }
  std::vector<Json> jobs;
  for (const TestReport::Result& result : report.results) {
    const std::string name = path + ": " + result.name;
    if (!result.job) {
      if (!result.passed) fmt::print(stderr, "rocket: {} failed without a job\n", Printable(name));
      continue;
    }
    const auto found = WithContext(
        name, [&] { return RunAgain(devices.For(*result.job->image.chip), *result.job, core); });
    const std::string summary =
        found.empty() ? "the same end and bytes as recorded" : Join(found, "; ");
    jobs.push_back({{"job", name},
                    {"passed", found.empty()},
                    {"summary", fmt::format("{}: {}", name, summary)},
                    {"differences", found}});
  }
  if (jobs.empty()) fmt::print(stderr, "rocket: {} holds no job\n", Printable(path));
  return jobs;
}

std::vector<Json> ReplayPath(Devices& devices, const std::string& path, std::optional<int> core) {
  const std::string file = JobFileOf(path);
  const rocket::Json text = ReadJson(file);
  if (IsTestReport(text)) return ReplayReport(devices, path, LoadTestReport(file, text), core);
  return {ReplayFolder(devices, path, LoadJobFolder(file, text), core)};
}

}  // namespace

int ReplayJobs(const Options& options) {
  Devices devices(options);
  Json jobs = Json::array();
  bool all_passed = true;
  for (const std::string& path : options.jobs) {
    for (const Json& job : ReplayPath(devices, path, options.core)) {
      jobs.push_back(job);
      all_passed &= job["passed"].get<bool>();
      const std::string summary = Printable(job["summary"].get<std::string>());
      if (!options.json) fmt::print("{} {}\n", job["passed"] ? "ok" : "FAILED", summary);
    }
  }
  if (options.json) {
    PrintJson({{"device", devices.name()}, {"passed", all_passed}, {"jobs", jobs}});
  }
  return all_passed ? kExitDone : kExitFailed;
}

}  // namespace rocket::cli
