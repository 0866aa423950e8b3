// SPDX-License-Identifier: MIT
#pragma once

#include <mutex>

#include "userspace/base/random.h"
#include "userspace/device/forwarding_device.h"

namespace rocket {

// A view of a device whose new buffers hold noise, as recycled memory would.
class PoisonedDevice : public ForwardingDevice {
 public:
  PoisonedDevice(Device& device, uint64_t seed) : ForwardingDevice(device), random_(seed) {}

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    auto buffer = ForwardingDevice::CreateBuffer(size);
    const std::lock_guard lock(mutex_);
    buffer->CopyIn(random_.Noise(size));
    return buffer;
  }
  void RunAll(std::span<const Job* const> jobs, std::vector<JobResult>& results) override {
    inner().RunAll(jobs, results);
  }

 private:
  std::mutex mutex_;
  Random random_;
};

}  // namespace rocket
