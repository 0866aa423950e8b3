// SPDX-License-Identifier: MIT
#include "userspace/replay/replay.h"

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket::cli {
namespace {

// A job that fails on the NPU is one more result, so that the others still run.
Json ReplayOne(Device& device, const std::string& path, std::optional<int> core) {
  JobImage image = LoadJobImage(path);
  try {
    const ReplayResult result = WithContext(path, [&] { return Replay(device, image, core); });
    std::string summary =
        fmt::format("{}: {} of {} values as expected, largest difference {}", path,
                    result.compared - result.wrong, result.compared, result.largest_difference);
    if (result.wrong != 0) summary += "; first wrong: " + result.first_wrong;
    return {{"job", path},           {"passed", result.wrong == 0},
            {"summary", summary},    {"compared", result.compared},
            {"wrong", result.wrong}, {"largest_difference", result.largest_difference}};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDevice) throw;
    return {{"job", path}, {"passed", false}, {"summary", error.what()}};
  }
}

}  // namespace

int ReplayJobs(const Options& options) {
  const auto device = OpenChosenDevice(options);
  Json jobs = Json::array();
  bool all_passed = true;
  for (const std::string& path : options.jobs) {
    const Json job = ReplayOne(*device, path, options.core);
    const bool passed = job["passed"];
    all_passed &= passed;
    jobs.push_back(job);
    if (options.json) continue;
    fmt::print("{} {}\n", passed ? "ok" : "FAILED", Printable(job["summary"].get<std::string>()));
  }
  if (options.json) {
    PrintJson({{"device", device->info().name}, {"passed", all_passed}, {"jobs", jobs}});
  }
  return all_passed ? kExitDone : kExitFailed;
}

}  // namespace rocket::cli
