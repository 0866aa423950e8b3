// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/broken_forms.h"

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/matmul.h"
#include "userspace/sim/rk3576/moves.h"
#include "userspace/sim/rk3576/standalone_dpu.h"

namespace rocket::sim::rk3576 {
namespace {

int Peek(const Task& task, const hw::Field& field) {
  return static_cast<int>(field.Decode(task.regs.Peek(field)));
}

// This is the one Form that lies in a word of memory, to which a register points.
bool HasEqualShifts(Task& task) {
  if (Peek(task, rdma::kBsFetch) != 0x710 && Peek(task, rdma::kBsFetch) != 0x510) return false;
  const Bytes word = Fetch(task.bus, "the shift word", task.regs.Peek(rdma::kShiftWordAddress), 2);
  return word[0] == word[1];
}

// Each of the next three functions says, of the Forms that its kind of task can have, which ones
// this task has.

Shown OfPool(const Task& task) {
  const auto get = [&](const hw::Field& field) { return Peek(task, field); };
  const bool halves = get(ppu_rdma::kElementBytes) == 2, maximum = get(ppu::kMaximum) != 0;
  const int open_windows = DivideUp(get(ppu::kKernelHeight), get(ppu::kStrideY));
  return {{"max-pool", !halves && maximum},
          {"average-pool", !halves && !maximum},
          {"fp16-pooling", halves},
          {"wide-pool", maximum && get(ppu::kOutputWidth) > std::max(256 >> open_windows, 1)},
          {"sliced-pool", get(ppu::kRowGap) > 0}};
}

Shown OfStages(const Task& task, const TaskOrigin& origin) {
  const auto get = [&](const hw::Field& field) { return Peek(task, field); };
  const bool alone = origin.blocks == kDpuBlocks, halves = get(dpu::kProcessingPrecision) == 2;
  const bool table = IsTableLoad(task.regs) || get(dpu::kLutBypass) == 0;
  const bool bn = get(dpu::kBnBypass) == 0, widens = !halves && get(dpu::kOutputPrecision) == 2;
  const bool two_inputs = !table && get(dpu::kEwBypass) == 0;
  const bool multiplies = two_inputs && get(dpu::kEwModeLow) == 0x0a;
  bool bounded = false, below_zero = false;
  for (const hw::Field* bound : {&dpu::kClampMin, &dpu::kClampMax, &dpu::kEwMin, &dpu::kEwMax}) {
    if (task.regs.Peek(*bound) == bound->usual) continue;
    bounded = true;
    below_zero |= get(*bound) < 0;
  }
  const bool clamps = !halves && !alone && bn && !table;
  const bool before_add = two_inputs && get(dpu::kClampMax) != INT32_MAX;
  return {{"table", table},
          {"chained-table", table && origin.chained},
          {"clamps", clamps && !before_add},
          {"lower-clamp", clamps && !before_add && (task.regs.Peek(dpu::kClampMin) << 1) != 0},
          {"rounded-add", clamps && before_add},
          {"fused-table", !halves && !alone && bn && table},
          {"norm", !halves && !alone && get(dpu::kDepthwise) == 0 && !bn && table},
          {"fused-add", !halves && !alone && two_inputs},
          {"leaky-relu", !halves && alone && !table && !two_inputs && !widens},
          {"dpu-add", !halves && alone && two_inputs && !multiplies},
          {"dpu-multiply", !halves && alone && multiplies},
          {"broadcast", two_inputs && (get(rdma::kEwFetch) & 1 << 30) == 0},
          {"int8-to-fp16", alone && widens},
          {"fp16-to-int8", halves && get(dpu::kOutputPrecision) == 0},
          {"fp16-arithmetic", halves && alone},
          {"fp16-clamps", halves && bounded},
          {"fp16-negative-clamp", halves && below_zero},
          {"fp16-prelu", halves && (get(dpu::kBsOperands) >= 4 || get(dpu::kBnMode) == 0x201)},
          {"fp16-table", halves && table},
          {"fp16-fused-add", halves && !alone && two_inputs},
          {"fp16-multiply", halves && multiplies}};
}

Shown OfConvolution(Task& task) {
  const auto get = [&](const hw::Field& field) { return Peek(task, field); };
  const bool halves = get(cna::kInputPrecision) != 0, direct = get(cna::kKind) != 1;
  const bool image = get(cna::kPackedEnable) != 0;
  const int unit = direct ? 32 : 16;
  return {{"convolution", !halves && direct},
          {"depthwise", !halves && !direct},
          {"equal-shifts", !halves && HasEqualShifts(task)},
          {"unpadded-channels", !halves && (get(core::kChannels) % unit != 0 ||
                                            (!image && get(cna::kFetchChannels) % unit != 0))},
          {"negated-weights", !halves && get(dpu::kOutputMultiplier) < 0},
          {"packed-image", !halves && image},
          {"packed-table", !halves && image && get(dpu::kLutBypass) == 0},
          {"converted-image", !halves && image && get(cna::kRuntimePatch) != 0},
          {"fp16-convolution", halves && direct},
          {"fp16-depthwise", halves && !direct},
          {"fp16-packed-image", halves && image},
          {"large-buffer", get(cna::kFeatureGranules) % 7168 > 4096},
          {"kept-rows", get(cna::kContinuesReuse) != 0},
          {"second-window", get(cna::kFeatureGranules) > 7168},
          {"transposed-convolution", get(cna::kUpsampleX) * get(cna::kUpsampleY) > 1},
          {"dilation", get(cna::kDilationX) * get(cna::kDilationY) > 1}};
}

Shown Recognise(Task& task, const TaskOrigin& origin) {
  if (origin.blocks == kPoolingBlocks) return OfPool(task);
  const bool alone = origin.blocks == kDpuBlocks;
  if (alone ? IsResize(task.regs) : IsClearing(task.regs)) return {{"nearest-resize", true}};
  if (alone) return OfStages(task, origin);
  const bool second = Peek(task, cna::kFeatureGranules) > 7168;
  if (Matmul::Is(task.regs, origin.blocks)) {
    return {{Peek(task, cna::kInt4Weights) != 0 ? "matmul-int4" : "matmul-fp16", true},
            {"second-window", second}};
  }
  if (Peek(task, dpu::kOutputPrecision) == 5 && Peek(task, cna::kInputPrecision) == 0)
    return {{"matmul-int8", true}, {"second-window", second}};
  Shown shown = OfConvolution(task);
  shown.merge(OfStages(task, origin));
  return shown;
}

}  // namespace

void ApplyBreakages(Task& task, const TaskOrigin& origin) {
  const std::vector<Breakage>& breakages = task.shared.assumptions.breakages();
  if (breakages.empty()) return;
  const bool pools = origin.blocks == kPoolingBlocks;
  Misbehave(breakages,
            {.forms = Recognise(task, origin),
             .channels = Peek(task, pools ? ppu::kOutputChannels : dpu::kChannels),
             .width = Peek(task, pools ? ppu::kOutputWidth : dpu::kWidth),
             .height = Peek(task, pools ? ppu::kOutputHeight : dpu::kHeight),
             .core = origin.core,
             .chained = origin.chained,
             .beside = !task.shared.holds[0].expired() && !task.shared.holds[1].expired(),
             .words_hash = origin.words_hash},
            task.shared.harm, task.bus, task.effects);
}

}  // namespace rocket::sim::rk3576
