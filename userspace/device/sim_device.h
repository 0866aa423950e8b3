// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/device/device.h"

namespace rocket {

// Opens the sim of the default chip, which runs in this process. `settings` are those of
// sim::Assumptions.
std::unique_ptr<Device> OpenSimDevice(const std::string& settings = "");

}  // namespace rocket
