// SPDX-License-Identifier: MIT
// The registers of a convolution task.
#include <algorithm>

#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {
namespace {

using npu::ConvolutionTask;

int InputChannels(const ConvolutionTask& task) {
  return task.layer().depthwise() ? task.channels().count : task.layer().input_channels();
}

int64_t PassGroups(const ConvolutionTask& task) {
  return task.layer().pass_channels() / GroupChannels(task.layer().output());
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

void SetBuffer(TaskBuilder& regs, const ConvolutionTask& task) {
  const npu::RowWindow& rows = task.rows;
  const int64_t row_granules = RowGranules(task.layer(), task.channels().count);
  regs.Set({&cna::kWidth, &cna::kRowWidth}, task.layer().input().width());
  regs.Set(cna::kHeight, rows.inputs);
  regs.Set(cna::kFetchHeight, rows.inputs - rows.kept);
  regs.Set(cna::kFetchChannels, InputChannels(task));
  regs.Set({&cna::kRowGranules, &cna::kRowAdvance}, row_granules);
  regs.Set(cna::kFetchedGranules, row_granules * (rows.inputs - rows.kept));
  regs.Set(cna::kFeatureGranules, rows.feature_granules);
  regs.Set(cna::kBankHint, rows.feature_granules == 4096 ? 0x404 : 0x505);
  regs.Set(cna::kContinuesReuse, rows.continues);
  regs.Set(cna::kKeepRows, rows.kept > 0);
  regs.Set(cna::kFirstGranule, rows.first_granule);
  regs.Set(cna::kFetchGranule,
           (rows.first_granule + rows.kept * row_granules) % rows.feature_granules);
}

void SetCube(TaskBuilder& regs, const ConvolutionTask& task) {
  const int width = task.layer().input().width();
  const int atoms = width * (task.rows.inputs - task.rows.kept);
  // A lone pixel is not rounded up by the vendor, and is in the programs that boards have run.
  const bool lone = atoms == 1 && task.layer().options().channel_form == ChannelForm::kTrueCount;
  regs.Set({&cna::kFetchWidth, &cna::kRowEnd, &cna::kRowEndLow}, width);
  regs.Set(cna::kChannels, InputChannels(task));
  regs.Set(cna::kFetchedAtoms, lone ? 1 : RoundUp(atoms, 4));
  regs.Set(cna::kLineStride, 4 * width);
  regs.Set(cna::kGroupStride, task.input.layout.group_stride);
  regs.Set(cna::kPadValue, Int8ZeroPoint(task.layer().input()));
  const int first_group =
      task.layer().depthwise() ? task.channels().first / GroupChannels(task.layer().input()) : 0;
  const int64_t first_row = task.rows.first_input + task.rows.kept;
  regs.SetAddress(cna::kFeatureAddress, task.input.At(task.image, first_group, first_row * width));
}

void SetImage(TaskBuilder& regs, const ConvolutionTask& task) {
  const int lanes = InputChannels(task);
  const int64_t row_atoms = DivideUp(task.layer().input().width() * lanes, kAtomBytes);
  const int64_t row_granules = RowGranules(task.layer(), task.channels().count);
  regs.Set(cna::kKind, 6);
  regs.Set({&cna::kPackedEnable, &cna::kGroupLineOff, &core::kPacked}, 1);
  regs.Set(cna::kPackedChannels, lanes);
  regs.Set(cna::kChannels, 4 * task.layer().window().x.kernel);
  regs.Set({&cna::kFetchWidth, &cna::kLineStride}, row_atoms);
  regs.Set({&cna::kGroupStride, &cna::kFetchedAtoms}, row_atoms * task.rows.inputs);
  regs.Set(cna::kRowEnd, row_granules);
  regs.Set(cna::kRowEndLow, std::max<int64_t>(row_granules - 1, 1));
  regs.SetAddress(cna::kFeatureAddress,
                  task.input.At(task.image, 0, task.rows.first_input * row_atoms));

  // The converter is on, at a gain of 1.
  regs.Set(cna::kConverterMode, 0);
  uint32_t pad_bytes = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    regs.Set(kConverterLanes[lane].scale, 1 << 14);
    regs.Set(kConverterLanes[lane].shift, 14);
    pad_bytes = pad_bytes << 8 | static_cast<uint8_t>(Int8ZeroPoint(task.layer().input()));
  }
  regs.Set(cna::kPadValue, static_cast<int32_t>(pad_bytes));
  if (!task.layer().converts_image()) return;
  // These are the words that the vendor's runtime submits for such an image.
  regs.Set({&cna::kConverterOffset0, &cna::kConverterOffset1, &cna::kConverterOffset2}, -128);
  regs.Set(cna::kRuntimePatch, 0x777);
}

void SetWindow(TaskBuilder& regs, const ConvolutionTask& task) {
  const WindowAxis& x = task.layer().window().x;
  WindowAxis y = task.layer().window().y;
  y.pad = task.rows.pad_top;
  const npu::LayerSetup& setup = task.layer().setup();
  const int64_t right = x.Overhang((task.layer().input().width() - 1) * setup.spread_x + 1,
                                   task.layer().output().width());
  const int64_t bottom = y.Overhang((task.rows.inputs - 1) * setup.spread_y + 1, task.rows.outputs);
  regs.Set(cna::kUpsampleX, setup.spread_x);
  regs.Set(cna::kUpsampleY, setup.spread_y);
  regs.Set(cna::kKernelWidth, x.kernel);
  regs.Set(cna::kKernelHeight, y.kernel);
  regs.Set(cna::kStrideX, x.stride);
  regs.Set(cna::kStrideY, y.stride);
  regs.Set(cna::kPadLeft, x.pad);
  regs.Set(cna::kPadTop, y.pad);
  regs.Set(cna::kPadRight, std::max<int64_t>(right, 0));
  regs.Set(cna::kPadBottom, std::max<int64_t>(bottom, 0));
  if (x.kernel > 1) regs.Set(cna::kDilationX, x.dilation);
  if (y.kernel > 1) regs.Set(cna::kDilationY, y.dilation);
}

void SetWeights(TaskBuilder& regs, const ConvolutionTask& task) {
  const bool depthwise = task.layer().depthwise();
  const Window& window = task.layer().window();
  // A depthwise task has one kernel of weights, and a second of their zero points.
  const int64_t kernels = depthwise ? 2 : RoundUp(task.channels().count, 2);
  const int64_t kernel_bytes =
      task.layer().packed_image()
          ? window.y.kernel * RoundUp(4 * window.x.kernel, kAtomBytes)
          : RoundUp(InputChannels(task), kGroupChannels) * task.layer().taps();
  regs.Set(cna::kKernels, kernels);
  regs.Set(cna::kKernelBytes, kernel_bytes);
  regs.Set(cna::kWeightBytes, kernels * kernel_bytes);
  regs.Set(cna::kWeightTerm, depthwise ? kernel_bytes / 8 : 2 * kernel_bytes);
}

// This sets BS_OW_CFG. The writer takes the channels a pass at a time, and waits for ever if it is
// told too few groups for the last one. That count follows the 16-channel groups, not channels
// modulo 32.
void SetPasses(TaskBuilder& regs, const ConvolutionTask& task) {
  const bool depthwise = task.layer().depthwise();
  const int64_t pass_groups = PassGroups(task);
  const int64_t groups = DivideUp(task.channels().count, GroupChannels(task.layer().output()));
  regs.Set(dpu::kPassGroups, pass_groups);
  regs.Set(dpu::kLastPassGroups, (groups - 1) % pass_groups + 1);
  regs.Set({&dpu::kOdBypass, &dpu::kSizeE1}, depthwise);
  regs.Set(dpu::kRgpCounter, depthwise ? 0 : 8);
}

void SetOutput(TaskBuilder& regs, const ConvolutionTask& task) {
  const int64_t width = task.layer().output().width();
  const int64_t pixels = width * task.rows.outputs;
  const int64_t group_stride = task.output.layout.group_stride;
  regs.Set({&cna::kOutputWidth, &core::kWidth, &dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth},
           width);
  regs.Set({&core::kHeight, &dpu::kHeight, &dpu::kWriterHeight, &rdma::kHeight}, task.rows.outputs);
  regs.Set({&core::kChannels, &dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels},
           task.channels().count);
  regs.Set(cna::kOutputPixels, pixels);
  regs.Set(dpu::kGroupStride, group_stride);
  regs.Set(dpu::kPassJump, PassGroups(task) * group_stride - pixels);
  regs.SetAddress(dpu::kOutputAddress,
                  task.output.At(task.image, 0, task.rows.first_output * width));
}

void SetOutputStage(TaskBuilder& regs, const ConvolutionTask& task) {
  SetResult(regs, task.result);
  if (task.weights->stage.biases_only) {
    regs.Set(dpu::kBsOperands, 0);
    regs.Set(dpu::kOwBits1916, 2);
    regs.Set(rdma::kBsFetch, 0x114);
  }
  if (task.clamp) {
    regs.Set(dpu::kBnBypass, 0);
    regs.Set({&dpu::kClampMin, &dpu::kSecondClampMin}, task.clamp->min);
    regs.Set({&dpu::kClampMax, &dpu::kSecondClampMax}, task.clamp->max);
  }
}

// The second stage multiplies each whole step up, to the distance between two entries of a table or
// to the unit of a sum.
void SetStepGain(TaskBuilder& regs, BufferRef gain) {
  SetSecondStage(regs, 0x20);
  regs.Set(rdma::kBnFetch, 0x1a);
  regs.SetAddress(rdma::kBnConstantsAddress, gain);
}

void SetTable(TaskBuilder& regs, const ConvolutionTask::Table& table, BufferRef gain) {
  for (const auto& [fields, value] : TableSettings(table.entry)) {
    for (const hw::Field* field : fields) regs.Set(*field, value);
  }
  if (table.fused) SetStepGain(regs, gain);
}

void SetAddend(TaskBuilder& regs, const ConvolutionTask& task, const Cube& addend) {
  const Tensor& output = task.layer().output();
  const int64_t width = output.width(), stride = addend.layout.group_stride;
  regs.Set(rdma::kEwGroupStride, stride);
  regs.Set({&rdma::kPassJump, &rdma::kEwPassJump}, 2 * stride - task.rows.outputs * width);
  regs.Set({&rdma::kModeBit3, &dpu::kNarrowToHalf}, 1);
  regs.SetAddress(rdma::kEwAddress,
                  addend.At(task.image, task.channels().first / GroupChannels(output),
                            task.rows.first_output * width));
}

void SetInt8Convolution(TaskBuilder& regs, const ConvolutionTask& task,
                        const TileAddresses& constants) {
  regs.SetAddress(cna::kWeightAddress, constants.weights);
  regs.SetAddress(rdma::kCoefficientAddress, constants.coefficients);
  regs.SetAddress(rdma::kShiftWordAddress, constants.shift_word);
  if (task.layer().packed_image()) SetImage(regs, task);
  SetWeights(regs, task);
  SetOutputStage(regs, task);
  if (task.table) SetTable(regs, *task.table, constants.second_stage);
  if (!task.add) return;
  if (task.add->own_gain) SetStepGain(regs, constants.second_stage);
  SetSecondOperand(regs, task.add->scale);
  regs.Set(dpu::kEwModeHigh, 0x8002c0);
  regs.Set(rdma::kEwFetch, 0x50000044);
}

TaskBuilder GeometryOf(const ConvolutionTask& task) {
  TaskBuilder regs;
  SetMode(regs, task.layer().depthwise());
  SetBuffer(regs, task);
  if (!task.layer().packed_image()) SetCube(regs, task);
  SetWindow(regs, task);
  SetPasses(regs, task);
  SetOutput(regs, task);
  if (task.add) SetAddend(regs, task, task.add->operand);
  return regs;
}

}  // namespace

Task EncodeConvolution(const ConvolutionTask& task, const TileAddresses& constants) {
  TaskBuilder regs = GeometryOf(task);
  (task.half ? SetHalfConvolution : SetInt8Convolution)(regs, task, constants);
  return regs.Build(kConvolutionBlocks);
}

// The vendor's compiler follows each resize with this convolution of one pixel.
Task EncodeReset(const npu::ResetTask& task, BufferRef zeros) {
  const Tensor pixel{"reset", DataType::kInt8, {1, 1, 1, kGroupChannels}, {{1}, {0}}};
  Tensor weights = pixel;
  weights.shape[0] = kGroupChannels;
  weights.data = Bytes(weights.bytes());
  const Graph graph = npu::LayerOf({}, weights, pixel, pixel);
  const npu::ConvLayer layer(graph, graph.operators[0], {.channel_form = ChannelForm::kTrueCount});
  const ConvolutionTask convolution{
      .weights = std::make_shared<npu::TileWeights>(npu::TileWeights{layer, {0, kGroupChannels}}),
      .rows = {.outputs = 1, .inputs = 1, .feature_granules = 4096, .continues = true},
      .input = {zeros, {1, 1}},
      .output = {task.scratch, {1, 1}},
      .result = {npu::Multiplier::Nearest(1), 0}};
  TaskBuilder regs = GeometryOf(convolution);
  SetWeights(regs, convolution);
  SetResult(regs, convolution.result);
  regs.SetAddress(cna::kWeightAddress, zeros);
  regs.SetAddress(rdma::kShiftWordAddress, zeros);
  regs.Set(cna::kReuseMode, 0x40000007);
  regs.Set(dpu::kBsControl, 0x20040);
  regs.Set({&dpu::kBsOperands, &rdma::kCoefficientAddress}, 0);
  regs.Set(dpu::kOwBits1916, 2);
  regs.Set(rdma::kBsFetch, 0x14);
  regs.Set(rdma::kChannels, 1);
  return regs.Build(kConvolutionBlocks);
}

}  // namespace rocket::rk3576
