// SPDX-License-Identifier: MIT
#include "userspace/runtime/inherited.h"

#include "userspace/device/open.h"

namespace rocket {
namespace {

std::unique_ptr<Device> OpenAgain(const Device& inherited) {
  std::unique_ptr<Device> device = OpenDevice(inherited.info().name);
  device->syncing().whole = const_cast<Device&>(inherited).syncing().whole.load();
  return device;
}

}  // namespace

InheritedDevice::InheritedDevice(std::unique_ptr<Device> device)
    : device_(std::make_shared<PerProcess<Device>>(std::move(device), OpenAgain)) {}

InheritedModel::InheritedModel(InheritedDevice device, std::unique_ptr<Model> model)
    : device_(std::move(device)) {
  model->CopyFile();
  model->Load(device_.Get());
  Keep(std::move(model));
}

InheritedModel InheritedModel::Spread() const {
  InheritedModel spread = *this;
  if (Get().CanSpreadFrames())
    spread.Keep(std::make_unique<Model>(Get(), device_.Get(), Cores::kFrames));
  return spread;
}

void InheritedModel::Keep(std::unique_ptr<Model> loaded) {
  model_ = std::make_shared<PerProcess<Model>>(std::move(loaded), [on = device_](const Model& old) {
    return std::make_unique<Model>(old, on.Get());
  });
}

}  // namespace rocket
