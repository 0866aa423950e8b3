// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/random.h"
#include "userspace/device/device.h"

namespace rocket {

// A view of a device whose new buffers hold noise, as recycled memory would.
class PoisonedDevice : public Device {
 public:
  PoisonedDevice(Device& device, uint64_t seed) : device_(device), random_(seed) {}

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    auto buffer = device_.CreateBuffer(size);
    buffer->CopyIn(random_.Noise(size));
    return buffer;
  }

  const DeviceInfo& info() const override { return device_.info(); }
  JobResult Run(const Job& job) override { return device_.Run(job); }
  uint64_t InterruptCount(int core) const override { return device_.InterruptCount(core); }

 private:
  Device& device_;
  Random random_;
};

}  // namespace rocket
