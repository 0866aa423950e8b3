// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/form.h"
#include "userspace/program/task_fields.h"

namespace rocket::rk3576 {

inline constexpr FormsByEvidence kForms = [] {
  using enum Form;
  return FormsByEvidence{
      FormSet{kConvolution, kDepthwise, kMaxPool, kAveragePool, kMatmulInt8, kMatmulFp16,
              kEqualShifts, kUnpaddedChannels, kLargeBuffer, kNegatedWeights, kPackedImage, kTable,
              kChain},
      FormSet{kChainedTable, kConvertedImage,  kKeptRows,      kClamps,
              kFusedTable,   kFusedAdd,        kLeakyRelu,     kDpuAdd,
              kDpuMultiply,  kWidePool,        kBroadcast,     kNearestResize,
              kSlicedPool,   kFp16Convolution, kFp16Depthwise, kFp16PackedImage,
              kFp16Clamps,   kFp16Table,       kInt8ToFp16,    kTransposedConvolution,
              kSecondWindow},
      FormSet{kLowerClamp, kMatmulInt4, kNorm, kFp16Prelu, kFp16Arithmetic, kFp16FusedAdd,
              kFp16Multiply, kFp16NegativeClamp, kFp16Pooling, kFp16ToInt8, kRoundedAdd,
              kPackedTable},
      FormSet{kDilation}};
}();

// Returns the Forms that one task shows by itself, which leaves out those of a chain.
FormSet FormsOfTask(const Program& program, const TaskFields& task);

}  // namespace rocket::rk3576
