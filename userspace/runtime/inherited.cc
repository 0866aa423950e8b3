// SPDX-License-Identifier: MIT
#include "userspace/runtime/inherited.h"

#include "userspace/device/open.h"

namespace rocket {
namespace {

using Loaded = std::shared_ptr<const LoadedProgram>;

std::unique_ptr<Device> OpenAgain(const Device& inherited) {
  std::unique_ptr<Device> device = OpenDevice(inherited.info().name);
  device->syncing().whole = const_cast<Device&>(inherited).syncing().whole.load();
  return device;
}

std::unique_ptr<Loaded> LoadOn(Device& device, Program program) {
  return std::make_unique<Loaded>(std::make_shared<LoadedProgram>(device, std::move(program)));
}

// No job writes constants, so reading them takes no sync, which would be a call on the parent's
// device. The mapping keeps them even if the parent has closed them.
Program WithConstants(const LoadedProgram& inherited) {
  Program program = inherited.program();
  for (size_t i = 0; i < program.buffers.size(); ++i) {
    BufferPlan& plan = program.buffers[i];
    if (inherited.constants(i) == nullptr) continue;
    const size_t size = plan.size;
    inherited.constants(i)->ReadBack(0, {{0, size}}, [&](const ReadView& bytes) {
      plan.constants = ToBytes(bytes.At(0, size));
    });
  }
  return program;
}

}  // namespace

InheritedDevice::InheritedDevice(std::unique_ptr<Device> device)
    : device_(std::make_shared<PerProcess<Device>>(std::move(device), OpenAgain)) {}

InheritedProgram::InheritedProgram(InheritedDevice device, Program program)
    : device_(std::move(device)),
      loaded_(std::make_shared<PerProcess<Loaded>>(
          LoadOn(device_.Get(), std::move(program)), [device = device_](const Loaded& inherited) {
            return LoadOn(device.Get(), WithConstants(*inherited));
          })) {}

}  // namespace rocket
