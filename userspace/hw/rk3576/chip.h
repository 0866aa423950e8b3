// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/hw/chip.h"

namespace rocket::hw::rk3576 {

inline constexpr Chip kChip{
    .name = "RK3576",
    .cores = 2,
    .max_job_tasks = 65535,
};

}  // namespace rocket::hw::rk3576
