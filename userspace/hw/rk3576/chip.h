// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/hw/chip.h"
#include "userspace/hw/rk3576/registers.h"

namespace rocket::hw::rk3576 {

inline constexpr Chip kChip{
    .name = "RK3576",
    .registers = &kRegisters,
    .link_address = &pc::kTaskAddress,
    .link_word_pairs = &pc::kWordPairs,
    .table_select = &dpu::kLutSelect,
    .table_entry = &dpu::kLutEntry,
    .max_task_words = 2 * (int64_t{pc::kWordPairs.mask()} + 1),
    .cores = 2,
    .max_job_tasks = pc::kTaskCount.mask(),
};

}  // namespace rocket::hw::rk3576
