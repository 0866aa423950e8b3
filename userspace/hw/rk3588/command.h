// SPDX-License-Identifier: MIT
// The blocks that each kind of task enables on the RK3588, and the codes that its fields hold.
#pragma once

#include "userspace/hw/rk3588/chip.h"

namespace rocket::hw::rk3588 {

namespace rdma = dpu_rdma;

inline constexpr uint32_t kDpuBlocks = dpu::kBlock.enable_mask | rdma::kBlock.enable_mask;
// A convolution that fetches no operand for the DPU may leave DPU_RDMA out.
inline constexpr uint32_t kBareConvolutionBlocks =
    cna::kBlock.enable_mask | core::kBlock.enable_mask | dpu::kBlock.enable_mask;
inline constexpr uint32_t kConvolutionBlocks = kBareConvolutionBlocks | kDpuBlocks;
inline constexpr uint32_t kPoolingBlocks = ppu::kBlock.enable_mask | ppu_rdma::kBlock.enable_mask;

// Only the driver may write the CNA's and CORE's pointers, since they hold the core's number.
inline constexpr uint16_t kCnaPointer = 0x1004, kCorePointer = 0x3004;

enum PrecisionCode { kInt8, kInt16, kFp16, kBf16, kInt32, kFp32, kInt4, kTf32 };
inline constexpr int kPrecisionBits[] = {8, 16, 16, 16, 32, 32, 4, 32};

inline constexpr int kDepthwiseKind = 3;
inline constexpr int kPairedFetch = 5, kMergingFetch = 3;
inline constexpr int kInHalfwords = 0x800;  // This bit of a transpose's mode says what it moves.
inline constexpr int kRescalesCube = 0xa;   // In this mode the converter adds, and then scales.

// These are the bits of the control words of the stages BS and BN.
enum StageControl {
  kStageBypass = 0x01,
  kNoAdd = 0x02,
  kNoMultiply = 0x10,
  kNegativesOnly = 0x20,
  kNoRelu = 0x40,
  kBounded = 0x80,
  kAddendFromMemory = 0x100,
  kAdds = 0x20000,
};

// These are the parts that a record of coefficients can hold.
enum RecordPart { kAddends = 1, kWeightOffsets = 2, kFactors = 4 };

enum EwOperation { kMaximum, kMinimum, kSum, kQuotient, kDifference };
enum PoolMethod { kAveragePooling, kMaxPooling, kMinPooling };

struct ConverterLane {
  const Field &scale, &shift, &offset;
};
inline constexpr ConverterLane kConverterLanes[] = {
    {cna::kConverterScale0, cna::kConverterShift0, cna::kConverterOffset0},
    {cna::kConverterScale1, cna::kConverterShift1, cna::kConverterOffset1},
    {cna::kConverterScale2, cna::kConverterShift2, cna::kConverterOffset2},
    {cna::kConverterScale3, cna::kConverterShift3, cna::kConverterOffset3}};

}  // namespace rocket::hw::rk3588

// The chip's own code names its blocks and fields without a prefix, as in cna::kWidth.
namespace rocket::rk3588 {
using namespace hw::rk3588;  // NOLINT(google-build-using-namespace)
}
