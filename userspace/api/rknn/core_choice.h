// SPDX-License-Identifier: MIT
// The NPU that the API opens, and what a core mask comes to on it.
#pragma once

#include <numeric>
#include <optional>

#include "userspace/api/rknn/calls.h"
#include "userspace/device/open.h"
#include "userspace/runtime/inherited.h"

namespace rocket::rknn_api {

inline InheritedDevice OpenNpu() {
  try {
    return InheritedDevice(OpenDevice(""));
  } catch (const Error& error) {
    throw CodedError(RKNN_ERR_DEVICE_UNAVAILABLE, error.what());
  }
}

struct CoreChoice {
  // Objects with consecutive handles are dealt out to the cores that `mask` allows.
  CoreChoice(const DeviceInfo& device, uint32_t mask, Handle handle) {
    Require(mask <= RKNN_NPU_CORE_ALL, "{:#x} is no core mask", mask);
    // Mainline's driver chooses the core itself, and runs one job of each open file at a time.
    const bool by_file = device.parallel_files > 1;
    std::vector<int> all = device.cores, named;
    if (by_file) all.resize(device.parallel_files), std::iota(all.begin(), all.end(), 0);
    std::ranges::copy_if(all, std::back_inserter(named),
                         [&](int one) { return (mask >> one & 1) != 0; });
    const std::vector<int>& allowed = named.empty() ? all : named;
    if (allowed.empty()) return;
    home = allowed[(handle - 1) % allowed.size()];
    splits = !by_file && named.size() > 1 && named == all;
    if (!by_file && allowed != all) core = home;
    file = by_file ? home : 0;
  }

  bool operator==(const CoreChoice&) const = default;

  std::optional<int> core;  // The jobs must run on this core.
  int home = 0;             // They are meant for this one, though the driver may take another.
  int file = 0;             // Choices that differ in this need open files of their own.
  bool splits = false;      // Each run is to use all the cores.
};

}  // namespace rocket::rknn_api
