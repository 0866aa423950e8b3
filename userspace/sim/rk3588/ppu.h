// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/rk3588/task.h"

namespace rocket::sim::rk3588 {

void RunPooling(Task& task);

}  // namespace rocket::sim::rk3588
