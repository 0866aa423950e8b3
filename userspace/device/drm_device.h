// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "userspace/device/device.h"

namespace rocket {

// The NPU behind a /dev/accel node. Null if the node belongs to another driver. Our programs
// are the RK3576's, so another SoC is an Error unless `any_soc`.
std::unique_ptr<Device> OpenDrmDevice(const std::string& path, bool any_soc = false);

// For ioctls of one's own: the open file under such a device, and its buffers' GEM handles.
int DrmFile(const Device& device);
std::vector<uint32_t> DrmHandles(const std::vector<Buffer*>& buffers);

}  // namespace rocket
