// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/hw/chip.h"
#include "userspace/hw/rk3576/registers.h"

namespace rocket::hw::rk3576 {

inline constexpr Chip kChip{
    .name = "RK3576",
    .registers = &kRegisters,
    .cores = 2,
    .max_job_tasks = pc::kTaskCount.mask(),
};

}  // namespace rocket::hw::rk3576
