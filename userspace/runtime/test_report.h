// SPDX-License-Identifier: MIT
// What `rocket-test --report` saves, and what the check on first use leaves when it drops a Form.
// docs/formats.md describes the file, and lab/replay reads it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "userspace/runtime/job_image.h"

namespace rocket {

struct TestReport {
  static constexpr const char* kFormat = "rocket-test report";
  static constexpr int kFormatVersion = 2;
  // These are in the order of JobStatus.
  static constexpr std::string_view kStatuses[] = {"done",    "timed-out", "not-run",
                                                   "faulted", "dma-error", "stopped"};

  using Facts = std::map<std::string, std::string>;

  struct Result {
    std::string name;
    bool passed;
    std::vector<std::string> notes;
    std::string answer;  // For a probe, this is the hypothesis that held.
    std::optional<Recording> job;
  };

  Facts system;
  std::map<std::string, Facts> device_tree;  // It holds the properties of each node.
  std::vector<Result> results;
  std::string unfinished;  // This names the case that was to run next, unless all have run.
};

Bytes EncodeTestReport(const TestReport& report);

}  // namespace rocket
