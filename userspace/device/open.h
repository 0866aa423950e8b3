// SPDX-License-Identifier: MIT
#pragma once

#include <memory>
#include <string>

#include "userspace/device/device.h"

namespace rocket {

// `name` is "sim", "sim:SETTING=VALUE,...", "cpu", the path of a node, or "auto" for the first
// rocket node. An empty name means $ROCKET_DEVICE, or else "auto".
//
// "auto" fails on a machine that has no NPU, unless `why_sim` is given: then it opens the sim and
// says why there. An NPU that is present but cannot be used is always an error.
std::unique_ptr<Device> OpenDevice(std::string name, std::string* why_sim = nullptr);

// Whether `name` asks for the sim, rather than falls back to it.
bool NamesSim(std::string name);

}  // namespace rocket
