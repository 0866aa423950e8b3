// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/broken_forms.h"

#include <csignal>
#include <map>

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/matmul.h"
#include "userspace/sim/rk3576/standalone_dpu.h"

namespace rocket::sim::rk3576 {
namespace {

// The symptom `size` spares this many channels and columns.
constexpr int kSoundChannels = 64, kSoundColumns = 48;

int Peek(const Task& task, const hw::Field& field) {
  return static_cast<int>(field.Decode(task.regs.Peek(field)));
}

// This is the one Form that lies in a word of memory, to which a register points.
bool HasEqualShifts(Task& task) {
  if (Peek(task, rdma::kBsFetch) != 0x710 && Peek(task, rdma::kBsFetch) != 0x510) return false;
  const Bytes word = Fetch(task.bus, "the shift word", task.regs.Peek(rdma::kShiftWordAddress), 2);
  return word[0] == word[1];
}

// Says of each Form whether the task has it.
std::map<std::string_view, bool> Recognise(Task& task, const TaskOrigin& origin) {
  const auto get = [&](const hw::Field& field) { return Peek(task, field); };
  const bool pools = origin.blocks == kPoolingBlocks, dpu_alone = origin.blocks == kDpuBlocks;
  const bool halves = Matmul::Is(task.regs, origin.blocks);
  const bool sums = origin.blocks == kConvolutionBlocks && !halves &&
                    get(dpu::kOutputPrecision) == 5 && get(cna::kInputPrecision) == 0;
  const bool convolves = origin.blocks == kConvolutionBlocks && !halves && !sums;
  const bool direct = convolves && get(cna::kKind) != 1;
  const bool image = convolves && get(cna::kPackedEnable) != 0;
  const bool table =
      (convolves || dpu_alone) && (IsTableLoad(task.regs) || get(dpu::kLutBypass) == 0);
  const bool bn = !pools && get(dpu::kBnBypass) == 0;
  const bool two_inputs = !pools && !table && get(dpu::kEwBypass) == 0;
  const bool multiplies = two_inputs && get(dpu::kEwModeLow) == 0x0a;
  const int unit = direct ? 32 : 16;
  const int open_windows = pools ? DivideUp(get(ppu::kKernelHeight), get(ppu::kStrideY)) : 1;
  return {
      {"all", true},
      {"convolution", direct},
      {"depthwise", convolves && !direct},
      {"max-pool", pools && get(ppu::kMaximum) != 0},
      {"average-pool", pools && get(ppu::kMaximum) == 0},
      {"matmul-int8", sums},
      {"matmul-fp16", halves && get(cna::kInt4Weights) == 0},
      {"matmul-int4", halves && get(cna::kInt4Weights) != 0},
      {"equal-shifts", convolves && HasEqualShifts(task)},
      {"unpadded-channels", convolves && (get(core::kChannels) % unit != 0 ||
                                          (!image && get(cna::kFetchChannels) % unit != 0))},
      {"large-buffer", convolves && get(cna::kFeatureGranules) % 7168 > 4096},
      {"negated-weights", convolves && get(dpu::kOutputMultiplier) < 0},
      {"packed-image", image},
      {"converted-image", image && get(cna::kRuntimePatch) != 0},
      {"table", table},
      {"chain", origin.chained},
      {"chained-table", table && origin.chained},
      {"kept-rows", convolves && get(cna::kContinuesReuse) != 0},
      {"clamps", convolves && bn && !table},
      {"lower-clamp", convolves && bn && !table && (task.regs.Peek(dpu::kClampMin) << 1) != 0},
      {"fused-table", convolves && bn && table},
      {"norm", direct && !bn && table},
      {"fused-add", convolves && two_inputs},
      {"leaky-relu", dpu_alone && !table && !two_inputs},
      {"dpu-add", dpu_alone && two_inputs && !multiplies},
      {"dpu-multiply", dpu_alone && two_inputs && multiplies},
      {"wide-pool", pools && get(ppu::kMaximum) != 0 &&
                        get(ppu::kOutputWidth) > std::max(256 >> open_windows, 1)},
      {"second-window", convolves && get(cna::kFeatureGranules) > 7168},
      {"dilation", convolves && std::max(get(cna::kDilationX), get(cna::kDilationY)) > 1},
  };
}

void Misbehave(Task& task, const TaskOrigin& origin, const Breakage& breakage, bool ran_before) {
  const bool pools = origin.blocks == kPoolingBlocks;
  const int channels = Peek(task, pools ? ppu::kOutputChannels : dpu::kChannels);
  const int width = Peek(task, pools ? ppu::kOutputWidth : dpu::kWidth);
  const int height = Peek(task, pools ? ppu::kOutputHeight : dpu::kHeight);
  const std::string why = fmt::format("the form '{}' is broken", breakage.form);
  const auto spoil = [&](bool strikes, Region region = {}, Outcome outcome = Outcome::kWrong) {
    if (strikes) task.effects.Spoil(why, outcome, region);
  };
  switch (breakage.symptom) {
    case Symptom::kWrong:
      return spoil(true);
    case Symptom::kUnwritten:
      return spoil(true, {.first_channel = (channels - 1) / 16 * 16}, Outcome::kUnwritten);
    case Symptom::kEdge:
      return spoil(true, {.first_row = width > 1 ? 0 : height - 1, .first_column = width - 1});
    case Symptom::kSize:
      spoil(channels > kSoundChannels, {.first_channel = kSoundChannels});
      return spoil(width > kSoundColumns, {.first_column = kSoundColumns});
    case Symptom::kHang:
      Stall("{}", why);
    case Symptom::kFault:
      return WriteOutput(task.bus, 0, Bytes(16));
    case Symptom::kNextJob:
      task.shared.harms_next_job = true;
      return;
    case Symptom::kOneCore:
      return spoil(origin.core == 1);
    case Symptom::kBeside:
      return spoil(!task.shared.holds[0].expired() && !task.shared.holds[1].expired());
    case Symptom::kSecondRun:
      return spoil(ran_before);
    case Symptom::kFreeze:
      // To a process that holds the sim, this is the end of its machine.
      std::raise(SIGKILL);
  }
}

}  // namespace

void ApplyBreakages(Task& task, const TaskOrigin& origin) {
  const std::vector<Breakage>& breakages = task.shared.assumptions.breakages();
  if (breakages.empty()) return;
  std::map<std::string_view, bool> shown = Recognise(task, origin);
  const bool ran_before = !task.shared.tasks_run.emplace(origin.core, origin.words_hash).second;
  for (const Breakage& breakage : breakages) {
    if (shown[breakage.form]) Misbehave(task, origin, breakage, ran_before);
  }
}

}  // namespace rocket::sim::rk3576
