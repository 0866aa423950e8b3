// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "userspace/device/device.h"

namespace rocket {

// Opens the NPU behind a /dev/accel node. Returns null if the node belongs to another driver. A SoC
// whose chip is unknown is an Error.
std::unique_ptr<Device> OpenDrmDevice(const std::string& path);

// For callers that make their own ioctls, these return the device's open file and its buffers' GEM
// handles.
int DrmFile(const Device& device);
std::vector<uint32_t> DrmHandles(const std::vector<Buffer*>& buffers);

}  // namespace rocket
