// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/device/device.h"

namespace rocket {

// The model of the NPU, in this process.
std::unique_ptr<Device> OpenSimDevice();

}  // namespace rocket
