// SPDX-License-Identifier: MIT
// Where a convolution in fp16 differs from one in int8: its registers, and the bytes that it
// fetches.
#include <bit>

#include "userspace/base/half.h"
#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {
namespace {

using npu::ConvLayer;
using npu::ConvolutionTask;
using npu::HalfStage;

constexpr int kHalfLanes = kGroupChannels / 2;
constexpr size_t kSlotBytes = 16;

bool HasChannelSlopes(const HalfStage& stage) { return stage.slopes.size() > 1; }

// A record holds eight channels: fp32 biases, and then fp16 slopes if each has its own.
int64_t HalfRecordBytes(const HalfStage& stage) { return HasChannelSlopes(stage) ? 48 : 32; }

// Returns how many weights one output channel has.
int64_t HalfKernelSize(const ConvLayer& layer) {
  return int64_t{layer.packed_image() ? kHalfImageLanes : layer.depth()} * layer.taps();
}

void SetHalfImage(TaskBuilder& regs, const ConvolutionTask& task) {
  const int lanes = task.layer().input_channels(), width = task.layer().input().width();
  const int64_t row_atoms = width * lanes / kHalfLanes;
  regs.Set(cna::kKind, 2);
  regs.Set({&cna::kPackedEnable, &cna::kGroupLineOff, &core::kPacked}, 1);
  regs.Set({&cna::kPackedChannels, &cna::kChannels}, lanes);
  regs.Set({&cna::kFetchWidth, &cna::kLineStride}, row_atoms);
  regs.Set({&cna::kGroupStride, &cna::kFetchedAtoms}, row_atoms * task.rows.inputs);
  regs.Set(cna::kRowAdvance, width);
  regs.Set({&cna::kRowEnd, &cna::kRowEndLow}, RowGranules(task.layer(), task.channels().count));
  regs.Set(cna::kPadValue, 0);
  regs.SetAddress(cna::kFeatureAddress,
                  task.input.At(task.image, 0, task.rows.first_input * row_atoms));
  regs.Set(cna::kConverterMode, 9);
  for (int lane = 0; lane < lanes; ++lane) {
    regs.Set(kConverterLanes[lane].scale, 1 << 14);
    regs.Set(kConverterLanes[lane].shift, 14);
  }
}

void SetHalfWeights(TaskBuilder& regs, const ConvolutionTask& task, BufferRef weights) {
  const bool depthwise = task.layer().depthwise();
  const int64_t channel_bytes = 2 * HalfKernelSize(task.layer()), count = task.channels().count;
  regs.Set(cna::kKernels, depthwise ? 1 : count);
  regs.Set(cna::kKernelBytes, channel_bytes * (depthwise ? count : 1));
  regs.Set(cna::kWeightTerm, depthwise ? channel_bytes * count / kAtomBytes : channel_bytes);
  regs.Set(cna::kWeightBytes, channel_bytes * count);
  regs.SetAddress(cna::kWeightAddress, weights + channel_bytes * task.channels().first);
}

// The first stage adds the bias, and multiplies negative values by their slope.
void SetHalfFirstStage(TaskBuilder& regs, const ConvolutionTask& task,
                       const TileAddresses& constants) {
  const HalfStage& stage = *task.half;
  const bool depthwise = task.layer().depthwise(), slopes = !stage.slopes.empty();
  const bool each = HasChannelSlopes(stage), one = slopes && !each;
  regs.Set(dpu::kBsControl, 0x100092);
  regs.Set(dpu::kBsOperands, (depthwise ? 0 : 2) | (slopes ? 4 : 0));
  regs.Set(dpu::kOwBits1916, slopes ? each : 2);
  regs.Set(rdma::kBsFetch, 0x100 | (depthwise ? 0x10 : 0) | (one ? 0x08 : 0) | (each ? 0x400 : 0));
  regs.SetAddress(
      rdma::kCoefficientAddress,
      constants.coefficients + task.channels().first / kHalfLanes * HalfRecordBytes(stage));
  regs.Set(rdma::kShiftWordAddress, 0);
  if (depthwise || one) regs.SetAddress(rdma::kShiftWordAddress, constants.shift_word);
  regs.Set(rdma::kEwFetch, depthwise || slopes || stage.table ? 0x41 : 1);
}

// The extremes of int32 stand for no bound.
void SetBounds(TaskBuilder& regs, npu::Bounds bounds, std::initializer_list<const hw::Field*> mins,
               std::initializer_list<const hw::Field*> maxes) {
  if (std::isfinite(bounds.min)) regs.Set(mins, std::bit_cast<int32_t>(bounds.min));
  if (std::isfinite(bounds.max)) regs.Set(maxes, std::bit_cast<int32_t>(bounds.max));
}

void SetTailSlope(TaskBuilder& regs, const PiecewiseLinear& table, double real,
                  std::initializer_list<const hw::Field*> slopes, const hw::Field& shifts) {
  const double slope = real / (double{table.unit} * table.density * npu::kTableStep);
  int shift = 31;
  while (shift > 0 && std::abs(std::ldexp(slope, shift)) > INT16_MAX) --shift;
  const auto value = static_cast<uint16_t>(std::lround(std::ldexp(slope, shift)));
  if (value == 0) return;
  regs.Set(slopes, value * int64_t{0x10001});
  regs.Set(shifts, shift * 0x01010101);
}

void SetHalfTable(TaskBuilder& regs, const PiecewiseLinear& table, BufferRef block) {
  constexpr int kExponent = 15;
  for (const auto& [fields, value] : TableSettings(npu::EntriesOf(table))) {
    for (const hw::Field* field : fields) regs.Set(*field, value);
  }
  SetSecondStage(regs, 0x20);
  regs.SetAddress(rdma::kBnConstantsAddress, block);
  SetTailSlope(regs, table, table.slope_below, {&dpu::kLutSlopesBelow, &dpu::kLutSlopesBelowCopy},
               dpu::kLutSlopeShiftsBelow);
  SetTailSlope(regs, table, table.slope_above, {&dpu::kLutSlopesAbove, &dpu::kLutSlopesAboveCopy},
               dpu::kLutSlopeShiftsAbove);
  const npu::Multiplier unit = npu::Multiplier::Nearest(table.unit);
  SetResult(regs, {{unit.value, unit.shift - kExponent}, 1});
  regs.Set(dpu::kOutputExponent, kExponent);
}

// The writer takes half as many atoms in a pass when it writes int8.
void SetNarrowing(TaskBuilder& regs, bool depthwise) {
  regs.Set({&dpu::kOutputPrecision, &dpu::kOdBypass, &dpu::kSizeE1}, 0);
  regs.Set(dpu::kWriterMode, depthwise ? 0x710 : 0xf10);
  regs.Set(dpu::kSizeE0, depthwise ? 4 : 0);
  regs.Set(dpu::kOwSrc, depthwise);
}

}  // namespace

void SetHalfPrecision(TaskBuilder& regs) {
  regs.Set({&dpu::kProcessingPrecision, &dpu::kOutputPrecision, &rdma::kInputPrecision,
            &rdma::kProcessingPrecision},
           kFp16Code);
  regs.Set(dpu::kNarrowToHalf, 1);
  SetResult(regs, {{1, 0}, 0});
}

void SetHalfCombination(TaskBuilder& regs, Binary::Function function, npu::Bounds clamp) {
  using enum Binary::Function;
  // This is the whole of EW_CFG.
  const int control = function == kMultiply   ? 0x010f4194
                      : function == kDivide   ? 0x010321c8
                      : function == kSubtract ? 0x0004c0c0
                      : function == kAdd      ? 0x0002c0c0
                      : function == kMinimum  ? 0x0001c0c0
                                              : 0x0000c0c0;
  regs.Set(dpu::kEwBypass, 0);
  regs.Set(dpu::kEwModeLow, control >> 1 & 0x3f);
  regs.Set(dpu::kEwModeHigh, control >> 8);
  SetBounds(regs, clamp, {&dpu::kEwMin, &dpu::kOutputMin}, {&dpu::kEwMax, &dpu::kOutputMax});
}

void SetHalfConvolution(TaskBuilder& regs, const ConvolutionTask& task,
                        const TileAddresses& constants) {
  const HalfStage& stage = *task.half;
  regs.Set({&cna::kInputPrecision, &cna::kOperandPrecision, &core::kOperandType}, kFp16Code);
  regs.Set(cna::kFloatEnable, 1);
  regs.Set({&core::kDirect, &dpu::kRgpCounter}, 0);
  SetHalfPrecision(regs);
  if (task.layer().packed_image()) SetHalfImage(regs, task);
  if (task.layer().narrows()) SetNarrowing(regs, task.layer().depthwise());
  SetHalfWeights(regs, task, constants.weights);
  SetHalfFirstStage(regs, task, constants);
  if (stage.clamp.clamps()) regs.Set(dpu::kBnBypass, 0);
  SetBounds(regs, stage.clamp, {&dpu::kClampMin, &dpu::kSecondClampMin},
            {&dpu::kClampMax, &dpu::kSecondClampMax});
  if (stage.table) SetHalfTable(regs, *stage.table, constants.second_stage);
  if (!stage.adds) return;
  SetHalfCombination(regs, Binary::Function::kAdd, stage.last_clamp);
  regs.Set(rdma::kEwFetch, 0x50000048);
}

Bytes PackHalfCoefficients(const ConvLayer& layer, const HalfStage& stage) {
  const int64_t record_bytes = HalfRecordBytes(stage);
  Bytes table(layer.output_channels() / kHalfLanes * record_bytes);
  for (int channel = 0; channel < layer.output().channels(); ++channel) {
    const size_t record = channel / kHalfLanes * record_bytes, lane = channel % kHalfLanes;
    Store(table, record + 4 * lane, layer.RealBias(channel));
    if (HasChannelSlopes(stage))
      Store(table, record + 32 + 2 * lane, ToHalf(stage.slopes[channel]));
  }
  return table;
}

Bytes PackHalfSlope(const HalfStage& stage) {
  Bytes block(4 * kSlotBytes);
  if (stage.slopes.size() == 1) Store(block, 0, ToHalf(stage.slopes[0]));
  return block;
}

Bytes PackHalfTableScaling(const PiecewiseLinear& table) {
  Bytes block(4 * kSlotBytes);
  for (const size_t slot : {0, 1}) Store(block, slot * kSlotBytes, -table.centre);
  Store(block, 2 * kSlotBytes, ToHalf(table.density * npu::kTableStep));
  return block;
}

}  // namespace rocket::rk3576
