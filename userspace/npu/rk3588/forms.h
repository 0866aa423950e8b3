// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/form.h"
#include "userspace/program/task_fields.h"

namespace rocket::rk3588 {

inline constexpr FormsByEvidence kForms = [] {
  using enum Form;
  return FormsByEvidence{
      FormSet{kConvolution, kDepthwise, kMaxPool, kAveragePool, kMatmulInt8, kMatmulFp16,
              kEqualShifts, kUnpaddedChannels, kChain, kWidePool, kFp16Convolution, kFp16Depthwise,
              kFp16Pooling, kTransposedConvolution, kSecondWindow, kFp16Arithmetic, kFp16FusedAdd,
              kFp16Multiply, kDilation},
      FormSet{kPackedImage, kTable, kChainedTable, kClamps, kFusedTable, kFusedAdd, kDpuAdd,
              kDpuMultiply, kBroadcast, kNearestResize, kSlicedPool, kFp16PackedImage, kDpuCopy},
      FormSet{kFp16Clamps, kFp16Table, kInt8ToFp16, kNorm, kFp16Prelu, kFp16ToInt8, kClampedAdd},
      FormSet{}};
}();

FormSet FormsOfTask(const TaskFields& task);

}  // namespace rocket::rk3588
