// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/hw/chip.h"
#include "userspace/hw/rk3576/registers.h"

namespace rocket::hw::rk3576 {

// Sizes between these give less room than they ask for.
inline constexpr int kFeatureAreas[] = {4096, 5120, 6144};

inline constexpr RknnPlan kRknnPlans[] = {
    {"core0", false, 0}, {"core1", false, 1}, {"split_first", false, 2}, {"split_second", true, 2}};

inline constexpr const Field* kOpeningFields[] = {&cna::kPointer, &core::kPointer, &cna::kReuseMode,
                                                  &dpu::kPointer, &dpu_rdma::kPointer};

inline constexpr Chip kChip{
    .name = "RK3576",
    .registers = &kRegisters,
    .opening_fields = kOpeningFields,
    .link_address = &pc::kTaskAddress,
    .link_word_pairs = &pc::kWordPairs,
    .table_select = &dpu::kLutSelect,
    .table_entry = &dpu::kLutEntry,
    .max_task_words = 2 * (int64_t{pc::kWordPairs.mask()} + 1),
    .cores = 2,
    .max_job_tasks = pc::kTaskCount.mask(),
    .buffer = {.granules = 7168,
               .granule_bytes = 64,
               .bank_bytes = 65536,
               .feature_areas = kFeatureAreas,
               .plain_area = 4096,
               // The vendor's compiler uses no larger area, and the second window has none.
               .usual_area = 5120,
               .matmul_area = 4096,
               // The vendor's compiler has not been seen to leave more in the buffer.
               .kept_weight_bytes = 20736},
    .limits = {.dimension = 8192,
               .columns = 8192,
               .rows = 8192,
               .kernel = 32,
               .stride = 7,
               .padding = 255,
               .direct_pass = 32,
               .depthwise_pass = 64,
               .depthwise_weight_bytes = 2,
               .half_kernel_bytes = 65535,
               // Past these two, a board has left a direct task's last channels unwritten.
               .direct_channels = 2048,
               .weight_bytes = 6 << 20,
               .packed_channels = 64,
               .packed_kernel = 7,
               .pool_kernel = 16,
               .pool_columns = 128,
               .tall_pool_columns = 128,
               .wide_pool_kernel = 7,
               .wide_pool_columns = 16,
               .elementwise_rows = 4096,
               .row_gap = UINT16_MAX,
               // Wider tiles run, but have been measured to be slower.
               .matmul_columns = 4096,
               .matmul_least_columns = 64,
               .matmul_depth = 4096,
               // Boards have run int4 with one row, and with each even count up to this.
               .int4_rows = 64,
               // The true figure is disputed. One report says tens of KiB.
               .fetch_overrun = 64 << 10},
    .habits = {.resize_resets = 2},
    // tools/performance fits seven of these to others' measurements, and never to our own results.
    .rates = {.default_mhz = 500,
              .mainline_mhz = 594,
              .macs_per_cycle = 1024,
              .depthwise_macs_per_cycle = 39,
              .task_time = 2.15,
              .start_time = 13.5,
              .weight_rate = 10800,
              .shared_rate = 16500,
              .read_rate = 9010,
              .write_rate = 7640,
              .unhidden = 0.633},
    .rknn_plans = kRknnPlans,
};

}  // namespace rocket::hw::rk3576
