// SPDX-License-Identifier: MIT
#include "selftests/tuned.h"

#include "selftests/network_check.h"
#include "selftests/suites.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/ir/branching.h"

namespace rocket::selftest {
namespace {

// Its layers are scored in one Program, and the Program that users get must give the same bytes.
void CheckTuned(Context& context, const TunedCase& form, int core) {
  if (!context.device().info().chains && form.needs_chain)
    throw Skip{"this driver starts each task by itself"};
  const Graph graph = form.build();
  CheckOnCore(context, graph, {}, core);
  const Program program = CompileFor(context, graph, {.reuse_memory = true});
  context.Check(std::ranges::any_of(DecodeTasks(program), form.shows),
                "invalid case: no task has the form");
  PoisonedDevice device(context.device(), 1);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  context.Check(Session(device, program, core).Run(inputs) ==
                    Session(device, CompileFor(context, graph), core).Run(inputs),
                "in reused memory it gives other bytes");
}

}  // namespace

void AddTuned(Cases& cases, int core, std::span<const TunedCase> tuned) {
  for (const TunedCase& form : tuned) {
    AddCase(cases, core, fmt::format("tuned.{}", form.name), form.description,
            [=](Context& context, int on) { CheckTuned(context, form, on); });
  }
}

Graph ClampedLayer() {
  return SyntheticNetwork(1, DataType::kInt8, {1, 12, 10, 48}, 120)
      .Convolve({.output_zero_point = 60, .activation = Activation::kRelu})
      .graph();
}

Graph WidePool() {
  BranchingNetwork net(1, DataType::kInt8);
  const Shape shape{1, 12, 16, 32};
  return net.Finish({net.Move(MaxPool{{{7, 1, 1, 3}, {7, 1, 1, 3}}}, net.Input(shape), shape)});
}

Graph ImageLayer(int zero_point, int channels) {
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

// The layer's steps are so fine that many of its results lie beyond its range.
Graph SaturatedLayerAndAdd() {
  Graph graph = LayerAndAdd();
  graph.tensors[graph.operators[0].output()].quantization.scales[0] /= 4;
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

}  // namespace rocket::selftest
