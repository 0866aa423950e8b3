// SPDX-License-Identifier: MIT
// The blocks that each kind of task enables on the RK3576, and the trailer that ends a task.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "userspace/hw/command.h"
#include "userspace/hw/rk3576/chip.h"

namespace rocket::hw::rk3576 {

namespace rdma = dpu_rdma;

// Some matmul tasks repeat their window of the convolution buffer to this unnamed block.
inline constexpr uint16_t kTargetWindowCopy = 0x0401;
inline constexpr std::array<uint16_t, 5> kWindowCopyOffsets = {0x2810, 0x2814, 0x2818, 0x281c,
                                                               0x2820};

inline constexpr uint32_t kDpuBlocks = dpu::kBlock.enable_mask | dpu_rdma::kBlock.enable_mask;
inline constexpr uint32_t kConvolutionBlocks =
    cna::kBlock.enable_mask | core::kBlock.enable_mask | kDpuBlocks;
inline constexpr uint32_t kMatmulBlocks = kConvolutionBlocks & ~dpu_rdma::kBlock.enable_mask;
inline constexpr uint32_t kPoolingBlocks = ppu::kBlock.enable_mask | ppu_rdma::kBlock.enable_mask;

// These are the kinds of move.
inline constexpr int kPacking = 1, kTransposing = 2;

// The CNA's converter scales, shifts and offsets each channel of a packed image.
struct ConverterLane {
  const hw::Field &scale, &shift, &offset;
};
inline constexpr ConverterLane kConverterLanes[] = {
    {cna::kConverterScale0, cna::kConverterShift0, cna::kConverterOffset0},
    {cna::kConverterScale1, cna::kConverterShift1, cna::kConverterOffset1},
    {cna::kConverterScale2, cna::kConverterShift2, cna::kConverterOffset2},
    {cna::kConverterScale3, cna::kConverterShift3, cna::kConverterOffset3}};

// Returns the ending with which int4 tasks are reported to run on boards. It starts a convolution's
// blocks one by one, and cannot link to another task.
std::array<uint64_t, kTrailerWords> LongEnding();

}  // namespace rocket::hw::rk3576

// The chip's own code names its blocks and fields without a prefix, as in cna::kWidth.
namespace rocket::rk3576 {
using namespace hw::rk3576;  // NOLINT(google-build-using-namespace)
}  // namespace rocket::rk3576
