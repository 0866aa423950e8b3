// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "userspace/device/device.h"

namespace rocket {

// Opens the NPU behind a /dev/accel node. Returns null if the node belongs to another driver. A SoC
// whose chip is unknown is an Error, unless `any_soc` is set. The device then takes the default
// chip's tasks, which only the test machine can run there.
std::unique_ptr<Device> OpenDrmDevice(const std::string& path, bool any_soc = false);

// For callers that make their own ioctls, these return the device's open file and its buffers' GEM
// handles.
int DrmFile(const Device& device);
std::vector<uint32_t> DrmHandles(const std::vector<Buffer*>& buffers);

}  // namespace rocket
