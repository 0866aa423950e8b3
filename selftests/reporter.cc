// SPDX-License-Identifier: MIT
#include "selftests/reporter.h"

#include "userspace/device/open.h"

namespace rocket::selftest {
namespace {

bool DiffersFromTheSim(const Recording& recording) {
  try {
    return !RunAgain(*OpenDevice("sim"), recording, {}).empty();
  } catch (const Error&) {
    // It reaches memory that the job did not list, so its image is incomplete.
    return false;
  }
}

}  // namespace

Reporter::Reporter(std::string path, const TestReport& start)
    : path_(std::move(path)), report_(start) {
  SaveTestReport(path_, report_);
}

Device& Reporter::Before(const Case& one, Device& device) {
  report_.unfinished = one.name;
  if (one.hangs || report_.results.empty()) SaveTestReport(path_, report_);
  return recorder_.emplace(device);
}

// Keeps the first of the case's jobs that the sim runs differently, since that one says the most.
void Reporter::After(const Case& one, const Context& context) {
  TestReport::Result& result = report_.results.emplace_back(
      TestReport::Result{one.name, !context.failed(), context.notes(), context.answer()});
  if (!recorder_ || (result.passed && result.answer.empty())) return;
  std::vector<Recording>& jobs = recorder_->recordings;
  const auto telling = std::find_if(jobs.begin(), jobs.end(), DiffersFromTheSim);
  if (telling != jobs.end()) {
    result.job = std::move(*telling);
  } else if (!result.passed && !jobs.empty()) {
    result.job = std::move(jobs.back());
  }
}

void Reporter::Finish() {
  report_.unfinished.clear();
  SaveTestReport(path_, report_);
}

}  // namespace rocket::selftest
