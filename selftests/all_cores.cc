// SPDX-License-Identifier: MIT
// Using all the cores must give the same bytes as using one.
#include "selftests/suites.h"
#include "selftests/unchecked_device.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"
#include "userspace/runtime/pipeline.h"

namespace rocket::selftest {
namespace {

// Its layers are worth splitting. A pool and a table use no part of the convolution buffer.
Graph HeavyNetwork() {
  const LayerSpec layer{.channels = 128, .window = SquareWindow(3)};
  Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 32, 32, 128}, 120)
                    .Convolve(layer)
                    .Convolve(layer)
                    .Pool(SquareWindow(2), Padding::kValid)
                    .Convolve(layer)
                    .graph();
  const TensorId last = graph.outputs[0];
  graph.outputs = {
      graph.Apply(Unary{Unary::Function::kHardSwish}, last, graph.tensors[last].Like())};
  return graph;
}

void CheckAllCores(Context& context, Cores cores) {
  constexpr size_t kFrames = 4;
  const Graph graph = HeavyNetwork();
  UncheckedDevice board(context.device());
  Model model(graph, {.reuse_memory = true, .cores = cores});
  model.Load(board);
  context.Check(cores == Cores::kFrames || model.loaded()->program().steps.size() > 3 ||
                    !context.device().info().completes_pooling,
                "invalid case: it is one job");
  Session alone(context.device(),
                Compile(graph, OptionsFor(context.device(), {.reuse_memory = true})));
  const size_t depth = cores == Cores::kFrames ? context.device().info().chip->cores : 1;
  Pipeline pipeline(model, depth);
  for (size_t first = 0; first < kFrames; first += depth) {
    std::vector<Bytes> expected;
    expected.reserve(depth);
    for (size_t i = 0; i < depth; ++i)
      expected.push_back(alone.Run(NoiseInputs(graph, first + i))[0]);
    for (size_t i = 0; i < depth; ++i) pipeline.Push({{NoiseInputs(graph, first + i)[0]}});
    for (const Bytes& bytes : expected) {
      pipeline.Pop([&](std::span<const ByteView> outputs) {
        context.Check(std::ranges::equal(outputs[0], bytes), "a frame differs from one core's");
      });
    }
  }
}

}  // namespace

void AddAllCores(Cases& cases) {
  cases.push_back({"cores.frames", "Frames that run at once give one core's bytes.",
                   [](Context& context) { CheckAllCores(context, Cores::kFrames); }});
  cases.push_back({"cores.layers", "Layers that are split between the cores give one core's bytes.",
                   [](Context& context) { CheckAllCores(context, Cores::kLayers); }});
}

}  // namespace rocket::selftest
