// SPDX-License-Identifier: MIT
// A case for each Form that the other suites do not try.
#include "selftests/tuned.h"
#include "selftests/rk3576/suites.h"
#include "userspace/ir/branching.h"

namespace rocket::selftest::rk3576 {
namespace {

Graph WideRows(int width) {
  return SyntheticNetwork(1, DataType::kInt8, {1, 3, width, 128}, 120)
      .Convolve({.window = {{3, 1}, {1, 7}}, .padding = Padding::kValid})
      .graph();
}

Graph ImageLayerAndTable() {
  Graph graph = SyntheticNetwork(1, DataType::kUint8, {1, 32, 64, 3}, 128)
                    .Convolve({.channels = 16, .window = SquareWindow(3, 2)})
                    .graph();
  const TensorId y = graph.outputs[0];
  graph.outputs = {
      graph.Apply(Unary{Unary::Function::kLeakyRelu, -0.5}, y, graph.tensors[y].Like())};
  return graph;
}

constexpr TunedCase kForms[] = {
    {"large-buffer", "Input rows take five banks of the convolution buffer.",
     [] { return WideRows(800); },
     [](const TaskFields& task) { return task[cna::kFeatureGranules] == 5120; }},
    {"largest-buffer", "They take six.", [] { return WideRows(1000); },
     [](const TaskFields& task) { return task[cna::kFeatureGranules] == 6144; }},
    {"negated-weights", "Depthwise weights with the least zero point are stored negated.",
     [] {
       return SyntheticNetwork(1, DataType::kUint8, {1, 12, 10, 48}, 120)
           .Convolve({.channels = 48,
                      .window = SquareWindow(3),
                      .depthwise = true,
                      .weight_zero_point = 0})
           .graph();
     },
     [](const TaskFields& task) { return task[dpu::kOutputMultiplier] < 0; }},
    {"dpu-add", "The DPU adds two tensors by itself.", UnevenSum,
     [](const TaskFields& task) { return task.blocks() == kDpuBlocks; }},
    {"packed-image", "A first layer reads its image as it lies.", [] { return ImageLayer(128); },
     [](const TaskFields& task) { return task[cna::kPackedEnable] && !task[cna::kRuntimePatch]; }},
    {"packed-image-4", "So does one of four channels.", [] { return ImageLayer(128, 4); },
     [](const TaskFields& task) { return task[cna::kPackedChannels] == 4; }},
    {"converted-image", "So does one whose zero point the converter gives to the padding.",
     [] { return ImageLayer(0); },
     [](const TaskFields& task) { return task[cna::kRuntimePatch] != 0; }},
    {"unrolled-image", "The host lays a first layer's windows out as channels.",
     [] { return ImageLayer(100); },
     [](const TaskFields& task) { return task[cna::kKernelWidth] == 1; }},
    {"kept-rows", "A task keeps the last rows of the one before.",
     [] {
       return SyntheticNetwork(1, DataType::kInt8, {1, 24, 640, 64}, 120)
           .Convolve({.channels = 16, .window = {{5, 2}, {1, 4}}})
           .graph();
     },
     [](const TaskFields& task) { return task[cna::kKeepRows] != 0; }, true},
    {"clamps", "The DPU's clamps give a ReLU that saturation does not.", ClampedLayer,
     [](const TaskFields& task) { return task.Whole(dpu::kBnBypass) == 0x902; }},
    {"lower-clamp", "They also give a ReLU from -1 to 1.",
     [] {
       return SyntheticNetwork(1, DataType::kInt8, {1, 12, 10, 48}, 120)
           .Convolve({.activation = Activation::kReluMinus1To1})
           .graph();
     },
     [](const TaskFields& task) { return task[dpu::kClampMin] < 0; }},
    {"fused-table", "A layer's result goes through a table before it is written.", LayerAndTable,
     [](const TaskFields& task) { return task.Whole(dpu::kBnBypass) == 0x20; }},
    {"fused-add", "The DPU adds a second tensor to a layer's result.", LayerAndAdd,
     [](const TaskFields& task) {
       return task.Enables(cna::kBlock) && task.Target(rdma::kEwAddress);
     }},
    {"rounded-add", "So it does after the result has been rounded and has saturated.",
     SaturatedLayerAndAdd,
     [](const TaskFields& task) {
       return task.Target(rdma::kEwAddress) && task[dpu::kClampMax] != INT32_MAX;
     }},
    {"rounded-add.relu", "So it does after a ReLU.",
     [] {
       Graph graph = ClampedLayer();
       const TensorId y = graph.outputs[0];
       const Tensor like = graph.tensors[y].Like();
       graph.outputs = {graph.Combine(Binary{Binary::Function::kAdd},
                                      {y, graph.inputs.emplace_back(graph.Add(like))}, like)};
       return graph;
     },
     [](const TaskFields& task) {
       return task.Target(rdma::kEwAddress) && task[dpu::kClampMin] == 0;
     }},
    {"packed-table", "A narrow first layer on a packed image applies a table.", ImageLayerAndTable,
     [](const TaskFields& task) {
       return task[cna::kPackedEnable] && !task[dpu::kLutBypass] && task[dpu::kChannels] == 16;
     }},
    {"leak", "A leaky ReLU needs no table.",
     [] {
       BranchingNetwork net(1, DataType::kInt8);
       return net.Finish({net.Move(Unary{Unary::Function::kLeakyRelu, 0.3},
                                   net.Input({1, 12, 10, 48}), {1, 12, 10, 48})});
     },
     [](const TaskFields& task) { return task.Whole(dpu::kBnBypass) == 0x402; }},
    {"wide-pool", "A max pool of seven overlapping rows takes 16 columns.", WidePool,
     [](const TaskFields& task) { return task[ppu::kKernelHeight] == 7; }},
};

}  // namespace

std::span<const TunedCase> TunedCases() { return kForms; }

}  // namespace rocket::selftest::rk3576
