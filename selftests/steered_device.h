// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/device/device.h"

namespace rocket::selftest {

// Mainline's driver cannot be told which core to use. Its scheduler moves an idle file to the core
// that has the fewest, so this view of it parks other files on the cores that are not wanted. Other
// clients can upset that, so a case must check the interrupts to know where its jobs have run.
std::unique_ptr<Device> SteerByCore(std::unique_ptr<Device> mainline);

}  // namespace rocket::selftest
