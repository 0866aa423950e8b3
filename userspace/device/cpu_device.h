// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/device/device.h"

namespace rocket {

// Opens the device "cpu". It has no cores, so a model that is compiled for it runs wholly on the
// CPU, and a Program that has work for the NPU is refused.
std::unique_ptr<Device> OpenCpuDevice();

}  // namespace rocket
