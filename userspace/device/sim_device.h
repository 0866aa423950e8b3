// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/device/device.h"

namespace rocket {

// The model of the NPU, in this process. `settings` are those of sim::Assumptions.
std::unique_ptr<Device> OpenSimDevice(const std::string& settings = "");

}  // namespace rocket
