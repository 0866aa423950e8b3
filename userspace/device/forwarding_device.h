// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/device/device.h"

namespace rocket {

// Passes every call on to another device, so that a derived class can change just one. A sequence
// of jobs goes through Run() one job at a time.
class ForwardingDevice : public Device {
 public:
  explicit ForwardingDevice(Device& inner) : inner_(inner) {}

  const DeviceInfo& info() const override { return inner_.info(); }
  std::unique_ptr<Buffer> CreateBuffer(size_t size) override { return inner_.CreateBuffer(size); }
  Syncing& syncing() override { return inner_.syncing(); }
  void Register(Job& job) override { inner_.Register(job); }
  JobResult Run(const Job& job) override { return inner_.Run(job); }
  uint64_t InterruptCount(int core) const override { return inner_.InterruptCount(core); }
  void Rest() override { inner_.Rest(); }

 protected:
  Device& inner() const { return inner_; }

 private:
  Device& inner_;
};

}  // namespace rocket
