// SPDX-License-Identifier: MIT
// What a report says of the machine. It holds no serial number, network address or host name.
#pragma once

#include <filesystem>

#include "userspace/lab/replay/report_file.h"

namespace rocket::selftest {

// Returns the versions of this program, the kernel and the module.
TestReport::Facts SystemFacts();

// Returns the board's model, the NPU's nodes, and the nodes of their IOMMUs and their supply.
std::map<std::string, TestReport::Facts> DeviceTreeFacts(const std::filesystem::path& root);

}  // namespace rocket::selftest
