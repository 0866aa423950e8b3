// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/broken_forms.h"

#include "userspace/sim/rk3588/numbers.h"

namespace rocket::sim::rk3588 {
namespace {

Shown ShownByPool(const Registers& regs) {
  const bool halves = regs[ppu::kPrecision] == kFp16, maximum = regs[ppu::kMethod] == kMaxPooling;
  const int64_t open = DivideUp(regs[ppu::kKernelHeight], regs[ppu::kStrideY]);
  return {{"max-pool", !halves && maximum},
          {"average-pool", !halves && !maximum},
          {"fp16-pooling", halves},
          {"wide-pool", maximum && regs[ppu::kOutputWidth] > std::max(256 >> open, 1)},
          {"sliced-pool", regs[ppu::kRowGap] > 0}};
}

Shown ShownByStages(const Task& task) {
  const Registers& regs = task.regs;
  const bool alone = task.blocks == kDpuBlocks, real = IsReal(regs[dpu::kWorkingPrecision]);
  const bool table = !regs[dpu::kEwBypass] && !regs[dpu::kLutBypass];
  const bool two = !regs[dpu::kEwBypass] && regs[dpu::kEwFromMemory];
  const bool multiplies = two && regs[dpu::kEwMultiplies],
             relu = !(regs[dpu::kBnControl] & kNoRelu);
  const bool widens = !real && regs[dpu::kOutputPrecision] == kFp16;
  // A table that is not fused gets the sums as they are.
  const bool fused = table && regs[dpu::kBnFactor] != int64_t{1} << regs[dpu::kBnShift];
  return {{"table", table},
          {"chained-table", table && regs[dpu::kPointer] == 0x30},
          {"clamps", !real && relu && !two},
          {"clamped-add", !real && relu && two},
          {"fused-table", !real && !alone && fused},
          {"norm", !real && !alone && table && !fused && regs[dpu::kKind] == 0},
          {"fused-add", !real && !alone && two},
          {"dpu-copy", !real && alone && !two && !table && !widens},
          {"dpu-add", !real && alone && two && !multiplies},
          {"dpu-multiply", !real && alone && multiplies},
          {"broadcast", two && !regs[dpu::kEwEachElement]},
          {"int8-to-fp16", widens},
          {"fp16-to-int8", real && regs[dpu::kOutputPrecision] == kInt8},
          {"fp16-arithmetic", real && alone},
          {"fp16-clamps", real && (relu || (two && !regs[dpu::kEwNoRelu]))},
          {"fp16-prelu", (regs[dpu::kBsControl] & kNegativesOnly) != 0},
          {"fp16-table", real && table},
          {"fp16-fused-add", real && !alone && two},
          {"fp16-multiply", real && multiplies}};
}

Shown ShownByConvolution(const Registers& regs) {
  const bool real = IsReal(regs[cna::kInputPrecision]), direct = regs[cna::kKind] == 0;
  const bool image = regs[cna::kPackedEnable] != 0;
  const int unit = direct ? 32 : 16;
  return {{"convolution", !real && direct},
          {"depthwise", !real && !direct},
          {"equal-shifts", !real && regs[dpu::kBsShift] == regs[dpu::kBsNegativeShift]},
          {"unpadded-channels", !real && (regs[dpu::kRealChannels] % unit != 0 ||
                                          (!image && regs[cna::kRealChannels] % unit != 0))},
          {"packed-image", !real && image},
          {"fp16-convolution", real && direct},
          {"fp16-depthwise", real && !direct},
          {"fp16-packed-image", real && image},
          {"transposed-convolution", regs[cna::kTransposed] != 0},
          {"dilation", regs[cna::kDilationX] * regs[cna::kDilationY] > 1}};
}

Shown ShownBy(const Task& task) {
  const Registers& regs = task.regs;
  if (task.blocks == kPoolingBlocks) return ShownByPool(regs);
  if (task.blocks == kDpuBlocks)
    return regs[rdma::kRepeat] != 0 ? Shown{{"nearest-resize", true}} : ShownByStages(task);
  if (BitsOf(regs[dpu::kOutputPrecision]) == 32)
    return {{IsReal(regs[cna::kInputPrecision]) ? "matmul-fp16" : "matmul-int8", true}};
  Shown shown = ShownByConvolution(regs);
  shown.merge(ShownByStages(task));
  return shown;
}

}  // namespace

BrokenTask Recognise(const Task& task) {
  const bool pools = task.blocks == kPoolingBlocks;
  const auto get = [&](const hw::Field& field) { return static_cast<int>(task.regs[field]); };
  return {.forms = ShownBy(task),
          .channels = get(pools ? ppu::kOutputChannels : dpu::kRealChannels),
          .width = get(pools ? ppu::kOutputWidth : dpu::kWidth),
          .height = get(pools ? ppu::kOutputHeight : dpu::kHeight),
          .core = task.core};
}

}  // namespace rocket::sim::rk3588
