// SPDX-License-Identifier: MIT
// Devices and Models that a forked child can go on using.
#pragma once

#include <memory>
#include <optional>

#include "userspace/base/fork.h"
#include "userspace/runtime/session.h"

namespace rocket {

// A child opens the device again at its first use. Copies of this object share one device.
class InheritedDevice {
 public:
  explicit InheritedDevice(std::unique_ptr<Device> device);

  Device& Get() const { return device_->Get(); }

 private:
  std::shared_ptr<PerProcess<Device>> device_;
};

// A child loads the weights again at its first use. Copies of this object share one Model.
class InheritedModel {
 public:
  // Loads `model` onto `device`.
  InheritedModel(InheritedDevice device, std::unique_ptr<Model> model);

  // Returns a Model with the same weights whose Sessions take turns between the cores, or this one
  // if it cannot be spread.
  InheritedModel Spread() const;

  // Of these two, a child may read only what never changes.
  const Model& original() const { return model_->original(); }
  const Program& program() const { return original().loaded()->program(); }
  const Model& Get() const { return model_->Get(); }

  // Each process gets a T of its own, which is constructed as a Session is.
  template <typename T = Session>
  PerProcess<T> NewSession(std::optional<int> core) const {
    return {std::make_unique<T>(Get(), core),
            [self = *this, core](const T&) { return std::make_unique<T>(self.Get(), core); }};
  }

 private:
  void Keep(std::unique_ptr<Model> loaded);

  InheritedDevice device_;
  std::shared_ptr<PerProcess<Model>> model_;
};

}  // namespace rocket
