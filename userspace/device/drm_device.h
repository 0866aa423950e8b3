// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>

#include "userspace/device/device.h"

namespace rocket {

// The NPU behind a /dev/accel node. Null if the node belongs to another driver.
std::unique_ptr<Device> OpenDrmDevice(const std::string& path);

}  // namespace rocket
