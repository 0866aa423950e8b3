// SPDX-License-Identifier: MIT
// What a report says of the machine. It holds no serial number, network address or host name.
#pragma once

#include <filesystem>

#include "userspace/lab/replay/report_file.h"

namespace rocket::selftest {

// The versions of this program, the kernel and the module.
TestReport::Facts SystemFacts();

// The board's model, and the nodes of the NPU and of what they name as their IOMMUs and supply.
std::map<std::string, TestReport::Facts> DeviceTreeFacts(const std::filesystem::path& root);

}  // namespace rocket::selftest
