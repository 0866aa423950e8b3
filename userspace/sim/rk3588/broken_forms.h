// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/common/misbehaviour.h"
#include "userspace/sim/rk3588/task.h"

namespace rocket::sim::rk3588 {

// Fills in the Forms and the sizes that the registers show, for the setting `broken`.
BrokenTask Recognise(const Task& task);

}  // namespace rocket::sim::rk3588
