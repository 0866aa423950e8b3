// SPDX-License-Identifier: MIT
#include "userspace/runtime/failure_report.h"

#include "userspace/base/digest.h"
#include "userspace/base/text.h"
#include "userspace/base/version.h"
#include "userspace/runtime/test_report.h"

namespace rocket {

std::string DescribeFailures(std::span<const Failure> failures) {
  std::vector<std::string> parts;
  for (const auto& [suspects, what, job] : failures) {
    const std::string names = Join(suspects.Names(), "' or '");
    parts.push_back(suspects.empty() ? what : fmt::format("the form '{}' ({})", names, what));
  }
  return Join(parts, "; ");
}

std::string ReportFailures(const Cache& cache, const DeviceInfo& device,
                           std::span<const Failure> failures) {
  TestReport report{{{"rocket", kVersion},
                     {"soc", device.soc},
                     {"driver", device.identity},
                     {"clock_hz", std::to_string(device.clock_hz)}}};
  for (const auto& [suspects, what, job] : failures) {
    const std::string name = suspects.empty() ? "unknown" : Join(suspects.Names(), ".");
    report.results.push_back({"first-use." + name, false, {what}, "", job});
  }
  const Bytes text = EncodeTestReport(report);
  const std::string key = Digest().Add(text).Text();
  std::error_code ignored;
  for (const Cache& place : {cache, Cache(std::filesystem::temp_directory_path(ignored))}) {
    if (const auto path = place.Put(Cache::kReports, key, text))
      return "Please send us the report " + *path;
  }
  return "No report could be written; please send us that of rocket-test --report";
}

}  // namespace rocket
