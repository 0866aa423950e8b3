// SPDX-License-Identifier: MIT
// The registers of a convolution task, and of a matrix product, which is a 1x1 convolution.
#include <bit>

#include "userspace/base/half.h"
#include "userspace/npu/rk3588/tasks.h"

namespace rocket::rk3588 {
namespace {

using npu::ConvolutionTask;

// This is the one count of leading rows that is known to work for any size.
void SetWindowSize(TaskBuilder& regs, int width, int height, int channels, int64_t granules) {
  regs.Set({&cna::kWidth, &cna::kFetchWidth}, width);
  regs.Set({&cna::kHeight, &cna::kFetchHeight}, height);
  regs.Set({&cna::kChannels, &cna::kFetchChannels}, channels);
  regs.Set(cna::kLeadRows, height + 1);
  regs.Set(cna::kFeatureBanks, DivideUp(granules, kBankGranules));
  regs.Set(cna::kWeightBanks, kBanks - DivideUp(granules, kBankGranules));
}

void SetKind(TaskBuilder& regs, bool depthwise, bool halves) {
  regs.Set({&cna::kKind, &dpu::kKind, &rdma::kKind}, depthwise ? kDepthwiseKind : 0);
  regs.Set(core::kDepthwise, depthwise);
  regs.Set({&cna::kInputPrecision, &cna::kOperandPrecision, &core::kPrecision},
           halves ? kFp16 : kInt8);
  regs.Set({&dpu::kInputFromMemory, &rdma::kStandalone}, 0);
  regs.Set({&rdma::kSourceOff, &core::kRequantises}, 1);
  if (halves) SetHalfPrecision(regs);
}

void SetOutputSize(TaskBuilder& regs, int width, int height, int channels) {
  SetDpuSize(regs, width, height, channels);
  regs.Set({&cna::kOutputWidth, &core::kWidth}, width);
  regs.Set(core::kHeight, height);
  regs.Set(core::kChannels, channels);
  regs.Set(cna::kOutputPixels, int64_t{width} * height);
}

void SetInput(TaskBuilder& regs, const ConvolutionTask& task) {
  const npu::ConvLayer& layer = task.layer();
  const int width = layer.input().width(), lanes = GroupChannels(layer.input());
  const int channels = layer.depthwise() ? task.channels().count : layer.input_channels();
  SetWindowSize(regs, width, task.rows.inputs, RoundUp(channels, lanes),
                task.rows.feature_granules);
  regs.Set(cna::kRealChannels, channels);
  // A depthwise task takes the pad value of some channels from its second byte (K5).
  const int pad = layer.half() ? 0 : Int8ZeroPoint(layer.input());
  regs.Set(cna::kPadValue, layer.depthwise() ? pad * 256 + (pad & 255) : pad);

  const int64_t first_pixel = int64_t{task.rows.first_input} * width;
  if (layer.packed_image()) {
    regs.Set({&cna::kPackedEnable, &cna::kSingleRows, &cna::kUnaligned}, 1);
    regs.Set(cna::kPackedChannels, channels);
    regs.Set(cna::kRowGranules, int64_t{width} * task.rows.inputs);
    regs.Set(cna::kLineStride, width);
    regs.Set(cna::kSurfaceStride, layer.input().pixels() - width);
    regs.SetAddress(cna::kFeatureAddress,
                    task.input.At(task.image, 0, first_pixel * channels / lanes));
    return;
  }
  regs.Set(cna::kRowGranules, RowGranules(layer, task.channels().count));
  regs.Set(cna::kLineStride, int64_t{4} * width);
  regs.Set(cna::kSurfaceStride, task.input.layout.group_stride - int64_t{4} * width);
  const int group = layer.depthwise() ? task.channels().first / lanes : 0;
  regs.SetAddress(cna::kFeatureAddress, task.input.At(task.image, group, first_pixel));
}

void SetKernel(TaskBuilder& regs, const ConvolutionTask& task, BufferRef weights) {
  const npu::ConvLayer& layer = task.layer();
  const auto& [y, x] = layer.window();
  regs.Set(cna::kKernelWidth, x.kernel);
  regs.Set(cna::kKernelHeight, y.kernel);
  regs.Set(cna::kStrideX, x.stride);
  regs.Set(cna::kStrideY, y.stride);
  regs.Set(cna::kPadLeft, x.pad);
  regs.Set(cna::kPadTop, task.rows.pad_top);
  regs.Set(cna::kUpsampleX, layer.setup().spread_x);
  regs.Set(cna::kUpsampleY, layer.setup().spread_y);
  regs.Set(cna::kTransposed, layer.setup().spreads());
  if (x.kernel > 1) regs.Set(cna::kDilationX, x.dilation);
  if (y.kernel > 1) regs.Set(cna::kDilationY, y.dilation);

  const int64_t groups = layer.depthwise()
                             ? HeldGroups(layer, task.channels().count)
                             : DivideUp(layer.input_channels(), GroupChannels(layer.input()));
  const int64_t kernel_bytes = groups * kAtomBytes * layer.taps();
  const int64_t kernels = layer.depthwise() ? 1 : RoundUp(task.channels().count, 2);
  regs.Set(cna::kKernels, kernels);
  regs.Set(cna::kKernelBytes, kernel_bytes);
  regs.Set(cna::kWeightBytes, kernels * kernel_bytes);
  const int64_t channel_bytes = layer.depthwise() ? int64_t{2} * layer.taps() : kernel_bytes;
  regs.SetAddress(cna::kWeightAddress,
                  weights + (layer.half() ? channel_bytes * task.channels().first : 0));
}

void SetOutput(TaskBuilder& regs, const ConvolutionTask& task) {
  const npu::ConvLayer& layer = task.layer();
  const int width = layer.output().width();
  SetOutputSize(regs, width, task.rows.outputs,
                RoundUp(task.channels().count, layer.pass_channels()));
  regs.Set(dpu::kRealChannels, task.channels().count);
  SetPasses(regs, layer.group_multiple(), task.output.layout.group_stride);
  regs.SetAddress(dpu::kOutputAddress,
                  task.output.At(task.image, 0, int64_t{task.rows.first_output} * width));
}

// The main channel, which a convolution leaves idle, fetches the addend's even groups.
void SetPairedFetch(TaskBuilder& regs, const ConvolutionTask& task, const Cube& addend) {
  const Tensor& output = task.layer().output();
  const int64_t width = output.width(), stride = addend.layout.group_stride * kAtomBytes;
  const BufferRef start = addend.At(task.image, task.channels().first / GroupChannels(output),
                                    task.rows.first_output * width);
  regs.Set(rdma::kSourceOff, 0);
  regs.Set(rdma::kPairing, kPairedFetch);
  regs.SetAddress(rdma::kSourceAddress, start);
  regs.SetAddress(rdma::kEwAddress, start + stride);
  regs.Set(rdma::kEwGroupStride, stride);
  regs.Set({&rdma::kGroupGap, &rdma::kEwGroupGap},
           2 * stride - task.rows.outputs * width * kAtomBytes);
}

void SetUpperBound(TaskBuilder& regs, bool bounded, int32_t bound) {
  regs.Set(dpu::kBnControl, kNoAdd | kNoMultiply | (bounded ? kBounded : 0));
  if (bounded) regs.Set(dpu::kBnBound, bound);
}

// The ReLU only has a lower bound of 0. So BN moves the range up to there, and the output stage
// moves it back before it scales.
void SetLowerBound(TaskBuilder& regs, Range clamp, const npu::Requantisation& result) {
  regs.Set(dpu::kBnControl, kAdds | kNoMultiply | kBounded);
  regs.Set(dpu::kBnAddend, -clamp.min);
  regs.Set(dpu::kBnBound, clamp.max - clamp.min);
  regs.Set(dpu::kOutputOffsetFirst, 1);
  regs.Set(dpu::kOutputOffset, clamp.min + std::lround(result.offset / result.multiplier.real()));
}

void SetInt8Stages(TaskBuilder& regs, const ConvolutionTask& task, BufferRef coefficients) {
  const npu::OutputStage& stage = task.weights->stage;
  const std::optional<int> zero_point = SharedZeroPoint(*task.weights);
  regs.Set(dpu::kBsControl, kAdds | kAddendFromMemory | kNoRelu | (zero_point ? kNoMultiply : 0));
  regs.Set(rdma::kBsFetch, zero_point ? kAddends : kAddends | kWeightOffsets | kFactors);
  regs.SetAddress(rdma::kBsAddress, coefficients);
  regs.Set(dpu::kNoWeightOffset, 0);
  if (zero_point) {
    regs.Set(dpu::kWeightOffset, -*zero_point);
  } else {
    regs.Set({&dpu::kWeightOffsetFromMemory, &dpu::kBsFactorFromMemory}, 1);
    regs.Set(dpu::kBsShift, stage.positive_shift);
    regs.Set(dpu::kBsNegativeShift, stage.negative_shift);
  }
  if (task.clamp) SetUpperBound(regs, task.clamp->max != INT32_MAX, task.clamp->max);
  if (task.table) {
    // A fused table's results are whole steps, which this spreads to the entries.
    constexpr int kUnitShift = 14, kStepShift = std::countr_zero(unsigned{npu::kTableStep});
    regs.Set(dpu::kBnFactor, 1 << kUnitShift);
    regs.Set({&dpu::kBnShift, &dpu::kBnNegativeShift},
             kUnitShift - (task.table->fused ? kStepShift : 0));
  }
  if (task.add) SetInt8Operand(regs, task.add->scale, false, false);
  SetResult(regs, task.result);
  if (task.clamp && task.clamp->min != 0) SetLowerBound(regs, *task.clamp, task.result);
}

void SetHalfStages(TaskBuilder& regs, const ConvolutionTask& task, BufferRef coefficients) {
  const npu::HalfStage& stage = *task.half;
  const bool each = stage.slopes.size() > 1;
  regs.Set(core::kRequantises, task.layer().depthwise());
  // The depthwise tasks that boards have run leave this on. It has no effect on floats.
  regs.Set(dpu::kNoWeightOffset, !task.layer().depthwise());
  regs.Set(dpu::kBsControl, kAdds | kAddendFromMemory | kNoRelu |
                                (stage.slopes.empty() ? kNoMultiply : kNegativesOnly));
  regs.Set(rdma::kBsFetch, kAddends | (each ? kFactors : 0));
  regs.SetAddress(rdma::kBsAddress,
                  coefficients + int64_t{task.channels().first} / 8 * (each ? 48 : 32));
  regs.Set(dpu::kBsFactorFromMemory, each);
  if (stage.slopes.size() == 1)
    regs.Set(dpu::kBsFactor, static_cast<int16_t>(ToHalf(stage.slopes[0])));
  if (stage.clamp.clamps())
    SetUpperBound(regs, std::isfinite(stage.clamp.max), std::bit_cast<int32_t>(stage.clamp.max));
  if (stage.adds) SetHalfOperand(regs, Binary::Function::kAdd, stage.last_clamp, false);
  if (task.layer().narrows()) regs.Set(dpu::kOutputPrecision, kInt8);
}

}  // namespace

Task EncodeConvolution(const ConvolutionTask& task, const TileAddresses& constants,
                       bool chains_tables) {
  TaskBuilder regs;
  SetKind(regs, task.layer().depthwise(), task.layer().half());
  SetInput(regs, task);
  SetKernel(regs, task, constants.weights);
  SetOutput(regs, task);
  (task.half ? SetHalfStages : SetInt8Stages)(regs, task, constants.coefficients);
  if (task.add) SetPairedFetch(regs, task, task.add->operand);
  npu::TableFunction entry = task.table ? task.table->entry : nullptr;
  if (task.half && task.half->table) entry = SetHalfTable(regs, *task.half->table);
  if (entry) SetTable(regs, chains_tables);
  Task encoded = regs.Build(kConvolutionBlocks);
  if (entry) AppendEntries(encoded, entry);
  return encoded;
}

// The rows lie down one column, and are read and written as they lie in a plain matrix.
Task EncodeMatmul(const npu::MatmulTask& task) {
  const MatmulLayout& layout = task.layout;
  const bool halves = layout.precision != Precision::kInt8;
  const int64_t granules = DivideUp(layout.left_row_bytes(), kChip.buffer.granule_bytes);
  TaskBuilder regs;
  SetKind(regs, false, halves);
  SetWindowSize(regs, 1, task.rows, layout.tile_depth, granules * task.rows);
  regs.Set(cna::kRealChannels, layout.tile_depth);
  regs.Set(cna::kRowGranules, granules);
  regs.Set(
      {&cna::kSingleRows, &cna::kStrideX, &cna::kStrideY, &cna::kKernelWidth, &cna::kKernelHeight},
      1);
  regs.Set({&cna::kPadTop, &cna::kPadLeft, &cna::kPadValue, &cna::kSurfaceStride,
            &dpu::kNarrowToHalf, &rdma::kInputPrecision, &rdma::kWorkingPrecision},
           0);
  regs.Set(cna::kLineStride, layout.left_row_bytes() / kAtomBytes);
  regs.Set(cna::kKernels, layout.tile_columns);
  regs.Set(cna::kKernelBytes, layout.kernel_bytes());
  regs.Set(cna::kWeightBytes, layout.kernel_bytes() * layout.tile_columns);
  regs.Set(core::kRequantises, halves);
  regs.Set(dpu::kOutputPrecision, halves ? kFp32 : kInt32);
  SetOutputSize(regs, 1, task.rows, layout.tile_columns);
  SetPasses(regs, halves ? 4 : 8, 1);
  regs.Set({&dpu::kRowGap, &dpu::kRowGapCopy}, layout.tile_columns / 4 - 1);
  regs.SetAddress(cna::kFeatureAddress, task.left);
  regs.SetAddress(cna::kWeightAddress, task.right);
  regs.SetAddress(dpu::kOutputAddress, task.sums);
  return regs.Build(kConvolutionBlocks);
}

}  // namespace rocket::rk3588
