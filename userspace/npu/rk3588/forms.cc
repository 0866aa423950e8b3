// SPDX-License-Identifier: MIT
// Forms are read from the command words, so that they are known for any compiler's tasks.
#include "userspace/npu/rk3588/forms.h"

#include "userspace/npu/rk3588/decoder.h"

namespace rocket::rk3588 {
namespace {

FormSet FormsOfPool(const TaskFields& task) {
  const bool maximum = task[ppu::kMethod] == kMaxPooling;
  FormSet forms{task[ppu::kPrecision] == kFp16 ? Form::kFp16Pooling
                : maximum                      ? Form::kMaxPool
                                               : Form::kAveragePool};
  const int64_t overlaps = DivideUp(task[ppu::kKernelHeight], task[ppu::kStrideY]) - 1;
  forms.Add(Form::kWidePool, maximum && task[ppu::kOutputWidth] >
                                            std::max(kChip.limits.pool_columns >> overlaps, 1));
  forms.Add(Form::kSlicedPool, task[ppu::kRowGap] != 0);
  return forms;
}

bool HasRelu(const TaskFields& task) {
  return (task[dpu::kBnControl] & (kStageBypass | kNoRelu)) == 0;
}

FormSet FormsOfHalves(const TaskFields& task) {
  const bool convolves = task.Enables(cna::kBlock), second = HasSecondOperand(task);
  FormSet forms{!convolves               ? Form::kFp16Arithmetic
                : task[core::kDepthwise] ? Form::kFp16Depthwise
                                         : Form::kFp16Convolution};
  if (UsesTable(task)) forms |= {Form::kTable, Form::kFp16Table};
  forms.Add(Form::kFp16PackedImage, convolves && task[cna::kPackedEnable]);
  forms.Add(Form::kFp16Clamps, HasRelu(task) || (second && !task[dpu::kEwNoRelu]));
  forms.Add(Form::kFp16Prelu, (task[dpu::kBsControl] & kNegativesOnly) != 0);
  forms.Add(Form::kFp16FusedAdd, convolves && second);
  forms.Add(Form::kFp16Multiply, second && task[dpu::kEwMultiplies]);
  forms.Add(Form::kFp16ToInt8, task[dpu::kOutputPrecision] == kInt8);
  return forms;
}

FormSet FormsOfInt8Dpu(const TaskFields& task) {
  if (UsesTable(task)) return {Form::kTable};
  if (HasSecondOperand(task))
    return {task[dpu::kEwMultiplies] ? Form::kDpuMultiply : Form::kDpuAdd};
  return {task[dpu::kOutputPrecision] == kFp16 ? Form::kInt8ToFp16 : Form::kDpuCopy};
}

FormSet FormsOfInt8Convolution(const TaskFields& task) {
  const bool depthwise = task[core::kDepthwise], packed = task[cna::kPackedEnable],
             looks_up = UsesTable(task);
  const bool fused = looks_up && task[dpu::kBnFactor] != std::ldexp(1, task[dpu::kBnShift]);
  const int whole = depthwise ? kGroupChannels : kChip.limits.direct_pass;
  FormSet forms{depthwise ? Form::kDepthwise : Form::kConvolution};
  forms.Add(Form::kEqualShifts, task[dpu::kBsShift] == task[dpu::kBsNegativeShift]);
  forms.Add(Form::kUnpaddedChannels, task[dpu::kRealChannels] % whole != 0 ||
                                         (!packed && task[cna::kRealChannels] % whole != 0));
  forms.Add(Form::kPackedImage, packed);
  forms.Add(Form::kTable, looks_up);
  forms.Add(Form::kFusedTable, fused);
  forms.Add(Form::kNorm, looks_up && !fused && !depthwise);
  forms.Add(HasSecondOperand(task) ? Form::kClampedAdd : Form::kClamps, HasRelu(task));
  forms.Add(Form::kFusedAdd, HasSecondOperand(task));
  return forms;
}

}  // namespace

FormSet FormsOfTask(const TaskFields& task) {
  if (task.Enables(ppu::kBlock)) return FormsOfPool(task);
  if (Resizes(task)) return {Form::kNearestResize};
  const bool convolves = task.Enables(cna::kBlock);
  const bool reals = task[dpu::kWorkingPrecision] == kFp16 || task[dpu::kWorkingPrecision] == kBf16;
  if (convolves && LanesIn(task, dpu::kOutputPrecision) == 4 && !UsesTable(task))
    return {reals ? Form::kMatmulFp16 : Form::kMatmulInt8};
  FormSet forms = reals       ? FormsOfHalves(task)
                  : convolves ? FormsOfInt8Convolution(task)
                              : FormsOfInt8Dpu(task);
  forms.Add(Form::kBroadcast, HasSecondOperand(task) && !task[rdma::kEwEachElement]);
  forms.Add(Form::kTransposedConvolution, convolves && task[cna::kTransposed]);
  forms.Add(Form::kDilation, convolves && task[cna::kDilationX] * task[cna::kDilationY] > 1);
  return forms;
}

}  // namespace rocket::rk3588
