// SPDX-License-Identifier: MIT
// Devices and loaded Programs that a forked child can go on using.
#pragma once

#include "userspace/base/fork.h"
#include "userspace/runtime/session.h"

namespace rocket {

// A child opens the device again. Copies share one device.
class InheritedDevice {
 public:
  explicit InheritedDevice(std::unique_ptr<Device> device);

  Device& Get() const { return device_->Get(); }

 private:
  std::shared_ptr<PerProcess<Device>> device_;
};

// A child loads the constants again. Copies share them.
class InheritedProgram {
 public:
  InheritedProgram(InheritedDevice device, Program program);

  const Program& program() const { return loaded_->original()->program(); }
  std::shared_ptr<const LoadedProgram> Get() const { return loaded_->Get(); }

  // For each process, a T that is made as a Session is.
  template <typename T = Session>
  PerProcess<T> NewSession(std::optional<int> core) const {
    return {std::make_unique<T>(Get(), core),
            [self = *this, core](const T&) { return std::make_unique<T>(self.Get(), core); }};
  }

 private:
  InheritedDevice device_;
  std::shared_ptr<PerProcess<std::shared_ptr<const LoadedProgram>>> loaded_;
};

}  // namespace rocket
