// SPDX-License-Identifier: MIT
// A case for each Form that the other suites do not try.
#include "selftests/network_check.h"
#include "selftests/rk3576/suites.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/ir/branching.h"
#include "userspace/npu/compile.h"

namespace rocket::selftest::rk3576 {
namespace {

struct TunedCase {
  const char* name;
  const char* description;
  Graph (*build)();
  bool (*shows)(const TaskFields& task);  // Whether a task is of this form.
};

Graph Image(int zero_point, int channels = 3) {
  return SyntheticNetwork(1, DataType::kUint8, {1, 32, 64, channels}, zero_point)
      .Convolve({.window = SquareWindow(3, 2), .weight_zero_point = 141})
      .graph();
}

Graph LayerAndTable() {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId y = net.Convolve(net.Input({1, 12, 10, 48}), {.channels = 48, .scale_spread = 2});
  Graph graph = net.Finish({net.Map(Unary{Unary::Function::kLeakyRelu, -0.5}, {y})});
  float& scale = graph.tensors.back().quantization.scales[0];
  scale = std::max(scale, graph.tensors[y].quantization.scale());
  return graph;
}

// The sum saturates wherever the layer does, so it needs no clamps.
Graph LayerAndAdd() {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId x = net.Input({1, 12, 10, 48}), other = net.Input(net.shape(x));
  const TensorId y = net.Convolve(x, {.channels = 48, .scale_spread = 2});
  Graph graph = net.Finish({net.Map(Binary{Binary::Function::kAdd}, {other, y})});
  const Quantization own = graph.tensors[y].quantization;
  graph.tensors[other].quantization.scales = {own.scale() / 8};
  graph.tensors.back().quantization = {{own.scale() * 0.75f}, own.zero_points};
  return graph;
}

// One input's steps are so much finer than the other's that no two weights give their ratio.
Graph UnevenSum() {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId x = net.Input({1, 12, 10, 48}), other = net.Input(net.shape(x));
  Graph graph = net.Finish({net.Map(Binary{Binary::Function::kAdd}, {x, other})});
  graph.tensors[x].quantization = {{1}, {0}};
  graph.tensors[other].quantization = {{0.002f}, {-128}};
  graph.tensors.back().quantization = {{0.25f}, {0}};
  return graph;
}

Graph WideRows(int width) {
  return SyntheticNetwork(1, DataType::kInt8, {1, 3, width, 128}, 120)
      .Convolve({.window = {{3, 1}, {1, 7}}, .padding = Padding::kValid})
      .graph();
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
    {"packed-image", "A first layer reads its image as it lies.", [] { return Image(128); },
     [](const TaskFields& task) { return task[cna::kPackedEnable] && !task[cna::kRuntimePatch]; }},
    {"packed-image-4", "So does one of four channels.", [] { return Image(128, 4); },
     [](const TaskFields& task) { return task[cna::kPackedChannels] == 4; }},
    {"converted-image", "So does one whose zero point the converter gives to the padding.",
     [] { return Image(0); }, [](const TaskFields& task) { return task[cna::kRuntimePatch] != 0; }},
    {"unrolled-image", "The host lays a first layer's windows out as channels.",
     [] { return Image(100); },
     [](const TaskFields& task) { return task[cna::kKernelWidth] == 1; }},
    {"kept-rows", "A task keeps the last rows of the one before.",
     [] {
       return SyntheticNetwork(1, DataType::kInt8, {1, 24, 640, 64}, 120)
           .Convolve({.channels = 16, .window = {{5, 2}, {1, 4}}})
           .graph();
     },
     [](const TaskFields& task) { return task[cna::kKeepRows] != 0; }},
    {"clamps", "The DPU's clamps give a ReLU that saturation does not.",
     [] {
       return SyntheticNetwork(1, DataType::kInt8, {1, 12, 10, 48}, 120)
           .Convolve({.output_zero_point = 60, .activation = Activation::kRelu})
           .graph();
     },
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
    {"leak", "A leaky ReLU needs no table.",
     [] {
       BranchingNetwork net(1, DataType::kInt8);
       return net.Finish({net.Move(Unary{Unary::Function::kLeakyRelu, 0.3},
                                   net.Input({1, 12, 10, 48}), {1, 12, 10, 48})});
     },
     [](const TaskFields& task) { return task.Whole(dpu::kBnBypass) == 0x402; }},
    {"wide-pool", "A max pool of seven overlapping rows takes 16 columns.",
     [] {
       BranchingNetwork net(1, DataType::kInt8);
       const Shape shape{1, 12, 16, 32};
       return net.Finish(
           {net.Move(MaxPool{{{7, 1, 1, 3}, {7, 1, 1, 3}}}, net.Input(shape), shape)});
     },
     [](const TaskFields& task) { return task[ppu::kKernelHeight] == 7; }},
};

// Its layers are scored in one Program, and the Program that users get must give the same bytes.
void CheckForm(Context& context, const TunedCase& form, int core) {
  if (!context.device().info().chains) throw Skip{"this driver starts each task by itself"};
  const Graph graph = form.build();
  CheckOnCore(context, graph, {}, core);
  const Program program = Compile(graph, {.reuse_memory = true});
  context.Check(std::ranges::any_of(DecodeTasks(program), form.shows),
                "invalid case: no task has the form");
  PoisonedDevice device(context.device(), 1);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  context.Check(Session(device, program, core).Run(inputs) ==
                    Session(device, Compile(graph), core).Run(inputs),
                "in reused memory it gives other bytes");
}

}  // namespace

std::vector<Graph> TunedGraphs() {
  std::vector<Graph> graphs;
  for (const TunedCase& form : kForms) graphs.push_back(form.build());
  return graphs;
}

void AddTuned(Cases& cases, int core) {
  for (const TunedCase& form : kForms) {
    cases.push_back({fmt::format("core{}.tuned.{}", core, form.name), form.description,
                     [=](Context& context) { CheckForm(context, form, core); }});
  }
}

}  // namespace rocket::selftest::rk3576
