// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "userspace/device/device.h"

namespace rocket {

// The NPU behind a /dev/accel node. Null if the node belongs to another driver.
std::unique_ptr<Device> OpenDrmDevice(const std::string& path);

// For ioctls of one's own: the open file under such a device, and its buffers' GEM handles.
int DrmFile(const Device& device);
std::vector<uint32_t> DrmHandles(const std::vector<Buffer*>& buffers);

}  // namespace rocket
