// SPDX-License-Identifier: MIT
#pragma once

#include "selftests/harness.h"
#include "userspace/lab/replay/report_file.h"

namespace rocket::selftest {

// Keeps a report file up to date while cases run. It is saved before each case that hangs a core,
// so that it is there if the board goes down.
class Reporter {
 public:
  // Fails at once if `path` cannot be written.
  Reporter(std::string path, const TestReport& start);

  // Returns the view of `device` that the case is to use, which records its jobs.
  Device& Before(const Case& one, Device& device);
  void After(const Case& one, const Context& context);
  void Finish();

 private:
  std::string path_;
  TestReport report_;
  std::optional<RecordingDevice> recorder_;
};

}  // namespace rocket::selftest
