// SPDX-License-Identifier: MIT
// Reads and writes reports as files.
#pragma once

#include <string>

#include "userspace/base/json.h"
#include "userspace/lab/replay/recording.h"
#include "userspace/runtime/test_report.h"

namespace rocket {

bool IsTestReport(const Json& file);
TestReport LoadTestReport(const std::string& path, const Json& file);
void SaveTestReport(const std::string& path, const TestReport& report);

}  // namespace rocket
