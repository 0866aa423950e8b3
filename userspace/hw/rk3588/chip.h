// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/hw/chip.h"
#include "userspace/hw/rk3588/registers.h"

namespace rocket::hw::rk3588 {

inline constexpr int kBanks = 12, kBankGranules = 512;

// The features take whole banks, and leave the weights at least one.
inline constexpr int kFeatureAreas[] = {512,  1024, 1536, 2048, 2560, 3072,
                                        3584, 4096, 4608, 5120, 5632};

inline constexpr RknnPlan kRknnPlans[] = {
    {"core0", false, 0}, {"two_cores", false, 3}, {"three_cores", false, 4}};

inline constexpr const Field* kOpeningFields[] = {
    &cna::kFeatureBanks, &cna::kUnknown1104,  &cna::kUnknown1100, &cna::kKind,
    &dpu::kPointer,      &dpu_rdma::kPointer, &ppu::kPointer,     &ppu_rdma::kPointer};

inline constexpr Chip kChip{
    .name = "RK3588",
    .registers = &kRegisters,
    .opening_fields = kOpeningFields,
    .link_address = &pc::kTaskAddress,
    .link_word_pairs = &pc::kWordPairs,
    .table_select = &dpu::kLutSelect,
    .table_entry = &dpu::kLutEntry,
    .max_task_words = 2 * (int64_t{pc::kWordPairs.mask()} + 1),
    .cores = 3,
    .max_job_tasks = pc::kTaskCount.mask(),
    .buffer = {.granules = kBanks * kBankGranules,
               .granule_bytes = 64,
               .bank_bytes = 32768,
               .feature_areas = kFeatureAreas,
               .plain_area = 5632,
               .usual_area = 5632,
               // The other four banks can stream the deepest kernels of a product.
               .matmul_area = 4096,
               .streaming_banks = 2},
    .limits = {.dimension = 8192,
               .columns = 2047,
               .rows = 1022,
               .kernel = 31,
               .stride = 7,
               .padding = 15,
               .direct_pass = 32,
               .depthwise_pass = 64,
               .depthwise_weight_bytes = 1,
               .half_kernel_bytes = cna::kKernelBytes.mask(),
               .direct_channels = 8192,
               // Boards have streamed this much.
               .weight_bytes = 20 << 20,
               .packed_channels = 8192,
               .packed_kernel = 7,
               .pool_kernel = 8,
               .pool_columns = 128,
               .tall_pool_columns = 64,
               .wide_pool_kernel = 8,
               .wide_pool_columns = 16,
               .elementwise_rows = 4096,
               .row_gap = dpu::kRowGap.mask(),
               // A longer row of sums is slower to write.
               .matmul_columns = 1024,
               .matmul_least_columns = 32,
               .matmul_depth = 2048,
               .fetch_overrun = 4096},
    .habits = {.writes_whole_passes = true,
               .packs_images_as_cubes = true,
               .plain_products = true,
               .clamps_from_zero = true,
               .floats_vary = true},
    // The driver asks for 600 MHz, which gives about 816 at the usual voltage. tools/performance
    // fits the rate of reading to the vendor's published times. The time of a task is a guess, and
    // the four other fitted terms are the RK3576's.
    .rates = {.default_mhz = 816,
              .mainline_mhz = 200,
              .macs_per_cycle = 1024,
              .cycles_per_result = 1.0 / 8,
              .kick_time = 50,
              .depthwise_macs_per_cycle = 88.2,
              .task_time = 2,
              .weight_rate = 10800,
              .shared_rate = 16e3,
              .read_rate = 5680,
              .write_rate = 7290,
              .unhidden = 0.43},
    .rknn_plans = kRknnPlans,
};

}  // namespace rocket::hw::rk3588
