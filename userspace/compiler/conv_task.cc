// SPDX-License-Identifier: MIT
#include "userspace/compiler/conv_task.h"

#include <algorithm>

#include "userspace/compiler/task_builder.h"

namespace rocket::compiler {
namespace {

namespace cna = hw::cna;
namespace core = hw::core;
namespace dpu = hw::dpu;
namespace rdma = hw::dpu_rdma;

int InputChannels(const ConvTask& task) {
  return task.layer.depthwise() ? task.channels.count : task.layer.input_channels();
}

void SetMode(TaskBuilder& regs, bool depthwise) {
  regs.Set({&cna::kKind, &core::kDepthwise, &core::kDepthwiseCompanion, &dpu::kDepthwise,
            &rdma::kDepthwise},
           depthwise);
  regs.Set(core::kDirect, !depthwise);
  regs.Set(dpu::kWriterMode, depthwise ? 0x310 : 0x710);
  regs.Set(dpu::kBsControl, depthwise ? 0x100092 : 0x120080);
  regs.Set(dpu::kBsOperands, !depthwise);
  regs.Set(rdma::kBsFetch, depthwise ? 0x510 : 0x710);
}

void SetFeatures(TaskBuilder& regs, const ConvTask& task) {
  const RowWindow& rows = task.rows;
  const int width = task.layer.input().width();
  const int64_t row_granules = RowGranules(width, InputChannels(task));
  regs.Set({&cna::kWidth, &cna::kFetchWidth, &cna::kRowWidth, &cna::kRowEnd, &cna::kRowEndLow},
           width);
  regs.Set({&cna::kHeight, &cna::kFetchHeight}, rows.inputs);
  regs.Set({&cna::kChannels, &cna::kFetchChannels}, InputChannels(task));
  regs.Set({&cna::kRowGranules, &cna::kRowAdvance}, row_granules);
  regs.Set(cna::kFetchedGranules, row_granules * rows.inputs);
  regs.Set(cna::kFeatureGranules, rows.feature_granules);
  regs.Set(cna::kFetchedAtoms, RoundUp(width * rows.inputs, 4));
  regs.Set(cna::kBankHint, rows.inputs < task.layer.input().height() ? 0x505 : 0x404);
  regs.Set(cna::kLineStride, 4 * width);
  regs.Set(cna::kGroupStride, task.input.layout.group_stride);
  const int first_group = task.layer.depthwise() ? task.channels.first / kGroupChannels : 0;
  regs.SetAddress(cna::kFeatureAddress,
                  task.input.At(task.image, first_group, int64_t{rows.first_input} * width));
}

void SetWindow(TaskBuilder& regs, const ConvTask& task) {
  const WindowAxis& x = task.layer.window().x;
  WindowAxis y = task.layer.window().y;
  y.pad = task.rows.pad_top;
  const int64_t right = x.Overhang(task.layer.input().width(), task.layer.output().width());
  regs.Set(cna::kKernelWidth, x.kernel);
  regs.Set(cna::kKernelHeight, y.kernel);
  regs.Set(cna::kStrideX, x.stride);
  regs.Set(cna::kStrideY, y.stride);
  regs.Set(cna::kPadLeft, x.pad);
  regs.Set(cna::kPadTop, y.pad);
  regs.Set(cna::kPadRight, std::max<int64_t>(right, 0));
  regs.Set(cna::kPadBottom, std::max<int64_t>(y.Overhang(task.rows.inputs, task.rows.outputs), 0));
  regs.Set(cna::kPadValue, Int8ZeroPoint(task.layer.input()));
}

void SetWeights(TaskBuilder& regs, const ConvTask& task) {
  const bool depthwise = task.layer.depthwise();
  const int64_t kernels = depthwise ? 2 : RoundUp(task.channels.count, 2);
  const int64_t kernel_bytes = RoundUp(InputChannels(task), kGroupChannels) * task.layer.taps();
  regs.Set(cna::kKernels, kernels);
  regs.Set(cna::kKernelBytes, kernel_bytes);
  regs.Set(cna::kWeightBytes, kernels * kernel_bytes);
  regs.Set(cna::kWeightTerm, depthwise ? kernel_bytes / 8 : 2 * kernel_bytes);
  regs.SetAddress(cna::kWeightAddress, task.constants.weights);
}

// BS_OW_CFG. The writer takes the channels a pass at a time, and waits for ever if it is told too
// few groups for the last one. That count follows the 16-channel groups, not channels modulo 32.
void SetPasses(TaskBuilder& regs, const ConvTask& task) {
  const bool depthwise = task.layer.depthwise();
  const int64_t pass_groups = task.layer.pass_channels() / kGroupChannels;
  const int64_t groups = DivideUp(task.channels.count, kGroupChannels);
  regs.Set(dpu::kPassGroups, pass_groups);
  regs.Set(dpu::kLastPassGroups, (groups - 1) % pass_groups + 1);
  regs.Set({&dpu::kOdBypass, &dpu::kSizeE1}, depthwise);
  regs.Set(dpu::kRgpCounter, depthwise ? 0 : 8);
}

void SetOutput(TaskBuilder& regs, const ConvTask& task) {
  const int64_t width = task.layer.output().width();
  const int64_t pixels = width * task.rows.outputs;
  const int64_t group_stride = task.output.layout.group_stride;
  regs.Set({&cna::kOutputWidth, &core::kWidth, &dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth},
           width);
  regs.Set({&core::kHeight, &dpu::kHeight, &dpu::kWriterHeight, &rdma::kHeight}, task.rows.outputs);
  regs.Set({&core::kChannels, &dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels},
           task.channels.count);
  regs.Set(cna::kOutputPixels, pixels);
  regs.Set(dpu::kGroupStride, group_stride);
  regs.Set(dpu::kPassJump, task.layer.pass_channels() / kGroupChannels * group_stride - pixels);
  regs.SetAddress(dpu::kOutputAddress,
                  task.output.At(task.image, task.channels.first / kGroupChannels,
                                 task.rows.first_output * width));
}

void SetOutputStage(TaskBuilder& regs, const ConvTask& task) {
  const OutputStage& stage = task.stage;
  regs.SetAddress(rdma::kCoefficientAddress, task.constants.coefficients);
  regs.SetAddress(rdma::kShiftWordAddress, task.constants.shift_word);
  regs.Set(dpu::kOutputMultiplier, stage.multiplier.value);
  regs.Set(dpu::kOutputShift, stage.multiplier.shift);
  regs.Set(dpu::kOutputOffset, stage.offset);
  if (stage.clamp) {
    regs.Set(dpu::kBnBypass, 0);
    regs.Set({&dpu::kClampMin, &dpu::kSecondClampMin}, stage.clamp->min);
    regs.Set({&dpu::kClampMax, &dpu::kSecondClampMax}, stage.clamp->max);
  }
}

}  // namespace

Task Encode(const ConvTask& task) {
  TaskBuilder regs;
  SetMode(regs, task.layer.depthwise());
  SetFeatures(regs, task);
  SetWindow(regs, task);
  SetWeights(regs, task);
  SetPasses(regs, task);
  SetOutput(regs, task);
  SetOutputStage(regs, task);
  return regs.Build(hw::kConvolutionBlocks);
}

}  // namespace rocket::compiler
