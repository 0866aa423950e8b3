// SPDX-License-Identifier: MIT
// Reads and writes the file of `rocket-test --report`. docs/formats.md describes it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/json.h"
#include "userspace/lab/replay/recording.h"

namespace rocket {

struct TestReport {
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

bool IsTestReport(const Json& file);
TestReport LoadTestReport(const std::string& path, const Json& file);
void SaveTestReport(const std::string& path, const TestReport& report);

}  // namespace rocket
