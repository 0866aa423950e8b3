// SPDX-License-Identifier: MIT
// What `rocket-test --report` saves. docs/formats.md describes it.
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
    std::string answer;  // The hypothesis that held, if the case is a probe.
    std::optional<Recording> job;
  };

  Facts system;
  std::map<std::string, Facts> device_tree;  // The properties of each node.
  std::vector<Result> results;
  std::string unfinished;  // The case that was to run next. It is empty once all have run.
};

bool IsTestReport(const Json& file);
TestReport LoadTestReport(const std::string& path, const Json& file);
void SaveTestReport(const std::string& path, const TestReport& report);

}  // namespace rocket
