// SPDX-License-Identifier: MIT
// The forms that the compiler chooses for speed. If one fails on a board, $ROCKET_PLAIN avoids it.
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

Graph Image(int zero_point) {
  return SyntheticNetwork(1, DataType::kUint8, {1, 32, 64, 3}, zero_point)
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

constexpr TunedCase kForms[] = {
    {"packed-image", "A first layer reads its image as it lies.", [] { return Image(128); },
     [](const TaskFields& task) { return task[cna::kPackedEnable] && !task[cna::kRuntimePatch]; }},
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

void AddTuned(Cases& cases, int core) {
  for (const TunedCase& form : kForms) {
    cases.push_back({fmt::format("core{}.tuned.{}", core, form.name), form.description,
                     [=](Context& context) { CheckForm(context, form, core); }});
  }
}

}  // namespace rocket::selftest::rk3576
