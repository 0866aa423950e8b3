// SPDX-License-Identifier: MIT
#include "userspace/lab/evidence/verdict.h"

#include <algorithm>
#include <filesystem>

#include "userspace/lab/evidence/vendor_program.h"
#include "userspace/lab/replay/job_folder.h"

namespace rocket::evidence {

const char* Name(Verdict verdict) {
  constexpr const char* kNames[] = {"equal", "explained", "unsupported", "unexplained"};
  return kNames[static_cast<int>(verdict)];
}

Verdict PartComparison::verdict() const {
  if (std::ranges::count(entries, nullptr, &Entry::rule) > 0) return Verdict::kUnexplained;
  if (!unsupported.empty()) return Verdict::kUnsupported;
  return entries.empty() ? Verdict::kEqual : Verdict::kExplained;
}

std::vector<std::string> FindCases(const std::string& folder) {
  std::error_code unreadable;
  std::vector<std::string> cases;
  if (std::filesystem::exists(JobFileOf(folder), unreadable)) return cases;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder, unreadable)) {
    if (entry.path().filename() == "job.json") {
      cases.push_back(entry.path().parent_path());
    } else if (entry.path().extension() == ".json" && IsVendorCase(ReadJson(entry.path()))) {
      cases.push_back(entry.path());
    }
  }
  std::sort(cases.begin(), cases.end());
  return cases;
}

}  // namespace rocket::evidence
