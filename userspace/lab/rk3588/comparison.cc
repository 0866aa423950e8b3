// SPDX-License-Identifier: MIT
#include "userspace/lab/rk3588/comparison.h"

#include <bit>

#include "userspace/npu/decline.h"
#include "userspace/npu/equivalent_layers.h"
#include "userspace/npu/rk3588/tasks.h"

namespace rocket::evidence::rk3588 {
namespace {

int Get(const TaskFields& task, const hw::Field& field) { return static_cast<int>(task[field]); }

// The task's window of rows stands for the whole input. Its weights are of no account.
Graph LayerLike(const TaskFields& task) {
  const auto get = [&](const hw::Field& field) { return Get(task, field); };
  const bool half = get(cna::kInputPrecision) == kFp16, depthwise = get(core::kDepthwise) != 0;
  const DataType type = half ? DataType::kFloat32 : DataType::kInt8;
  const auto steps = [&](int zero_point) {
    return half ? Quantization() : Quantization{{1}, {zero_point}};
  };
  const int outputs = get(dpu::kRealChannels), held = get(cna::kChannels);
  const int inputs = depthwise ? outputs : held - (held - get(cna::kRealChannels)) % 64;
  const Window window{
      {get(cna::kKernelHeight), get(cna::kStrideY), get(cna::kDilationY), get(cna::kPadTop)},
      {get(cna::kKernelWidth), get(cna::kStrideX), get(cna::kDilationX), get(cna::kPadLeft)}};
  Tensor weights{"weights",
                 type,
                 {depthwise ? 1 : outputs, window.y.kernel, window.x.kernel, inputs},
                 steps(-get(dpu::kWeightOffset))};
  npu::DeclineUnless(
      inputs > 0 &&
          1.0 * outputs * (depthwise ? 1 : inputs) * window.y.kernel * window.x.kernel < 0x1p26,
      "its weights are too many");
  weights.data = Bytes(weights.bytes());
  int height = get(cna::kHeight);
  if (get(cna::kPackedEnable) && get(cna::kWidth) > 0)
    height = get(cna::kSurfaceStride) / get(cna::kWidth) + 1;
  return npu::LayerOf(
      {.window = window, .depthwise = depthwise}, std::move(weights),
      {"input",
       type,
       {1, height, get(cna::kWidth), inputs},
       steps(static_cast<int8_t>(get(cna::kPadValue)))},
      {"output", type, {1, get(core::kHeight), get(core::kWidth), outputs}, steps(0)});
}

void AddInt8Stages(npu::ConvolutionTask& ours, const TaskFields& task) {
  const auto get = [&](const hw::Field& field) { return Get(task, field); };
  ours.result = {{get(dpu::kOutputMultiplier), get(dpu::kOutputShift)}, get(dpu::kOutputOffset)};
  if (!(get(dpu::kBnControl) & kNoRelu))
    ours.clamp = Range{0, get(dpu::kBnControl) & kBounded ? get(dpu::kBnBound) : INT32_MAX};
  if (UsesTable(task)) ours.table = {[](int) { return 0; }, true};
  if (ours.add) ours.add->scale = {get(dpu::kEwOffset), {get(dpu::kEwScale), get(dpu::kEwShift)}};
}

Task Ours(const Graph& graph, const TaskFields& task) {
  const auto get = [&](const hw::Field& field) { return Get(task, field); };
  const npu::ConvLayer layer(
      graph, graph.operators[0],
      {.channel_form = ChannelForm::kTrueCount, .target = {.chip = &kChip}},
      {get(cna::kPackedEnable) != 0, get(cna::kUpsampleY), get(cna::kUpsampleX)});
  const npu::ChannelRange channels{0, layer.output_channels()};
  const npu::OutputStage stage{
      .channels = std::vector<npu::OutputStage::Channel>(channels.count, {0, 2, true}),
      .positive_shift = get(dpu::kBsShift),
      .negative_shift = get(dpu::kBsShift),
      .biases_only = !get(dpu::kBsFactorFromMemory)};
  const auto cube = [](int64_t stride) { return Cube{{}, {1, stride}}; };
  npu::ConvolutionTask ours{
      .weights = std::make_shared<npu::TileWeights>(npu::TileWeights{layer, channels, stage}),
      .rows = {.outputs = get(core::kHeight),
               .inputs = get(cna::kHeight),
               .pad_top = get(cna::kPadTop),
               .feature_granules =
                   static_cast<int>(get(cna::kHeight) * RowGranules(layer, channels.count))},
      .input = cube(task[cna::kLineStride] + task[cna::kSurfaceStride]),
      .output = cube(task[dpu::kGroupStride] / kAtomBytes)};
  if (HasSecondOperand(task)) ours.add = {cube(task[rdma::kEwGroupStride] / kAtomBytes)};
  if (layer.half()) {
    npu::HalfStage half{.adds = ours.add.has_value()};
    if (UsesTable(task))
      half.table = PiecewiseLinear{0, 1, 1, std::vector<float>(2 * npu::kLastEntry + 1)};
    ours.half = std::make_shared<npu::HalfStage>(half);
  } else {
    AddInt8Stages(ours, task);
  }
  Task encoded = EncodeConvolution(ours, {}, true);
  encoded.relocations.clear();
  return encoded;
}

// The vendor also uses the CNA to move data and inside its norms. Those tasks have no bias.
bool IsLayer(const TaskFields& task) {
  return task.blocks() == kConvolutionBlocks && (task[rdma::kBsFetch] & kAddends) != 0 &&
         task[cna::kSingleRows] == task[cna::kPackedEnable] && task[dpu::kRowGap] == 0;
}

void Compare(size_t index, const Program& program, const TaskFields& theirs, PartComparison& part) {
  const Graph graph = LayerLike(theirs);
  TaskFields ours(kChip);
  ours.Apply(Ours(graph, theirs));
  const Pair pair{{program, ours}, {program, theirs}, graph, Get(theirs, dpu::kRealChannels)};
  for (const hw::Register& reg : kRegisters.all) {
    if (!theirs.Enables(*reg.block)) continue;
    for (const hw::Field* field : reg.fields) {
      if (field->encoding == hw::Encoding::kAddress) continue;
      ++part.fields;
      if (ours[*field] == theirs[*field]) continue;
      const auto explains = [&](const Rule& rule) {
        return std::ranges::count(rule.fields, field) > 0 && rule.holds(*field, pair);
      };
      const auto rule = std::ranges::find_if(Rules(), explains);
      part.entries.push_back(
          {{index, fmt::format("{} ({:#06x})", field->name, field->offset), field,
            ValueText(program, ours, *field), ValueText(program, theirs, *field)},
           rule != Rules().end() ? &*rule : nullptr});
    }
  }
}

}  // namespace

std::vector<PartComparison> CompareConvolutions(const Program& theirs) {
  std::vector<PartComparison> parts;
  const std::vector<TaskFields> tasks = DecodeTasks(theirs);
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (!IsLayer(tasks[i])) continue;
    PartComparison& part = parts.emplace_back(PartComparison{fmt::format("task {}", i)});
    try {
      Compare(i, theirs, tasks[i], part);
    } catch (const npu::Declined& declined) {
      part.unsupported = declined.what();
    }
  }
  if (parts.empty()) parts.push_back({"its tasks", "none is a convolution with a bias"});
  return parts;
}

}  // namespace rocket::evidence::rk3588
