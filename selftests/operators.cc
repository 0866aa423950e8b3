// SPDX-License-Identifier: MIT
// One small network for each route that is more than a plain layer.
#include <future>

#include "selftests/network_check.h"
#include "selftests/suites.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/ir/branching.h"
#include "userspace/npu/compile.h"

namespace rocket::selftest {
namespace {

using Net = BranchingNetwork;
using Two = Binary::Function;

struct Route {
  const char* name;
  const char* description;
  // Builds the network on an input of 1x12x10x48.
  TensorId (*build)(Net& net, TensorId x);
};

// Combines `x` with a second input of the same shape.
template <Two kFunction>
TensorId WithSecondInput(Net& net, TensorId x) {
  return net.Map(Binary{kFunction}, {x, net.Input(net.shape(x))});
}

TensorId Silu(Net& net, TensorId x) {
  return net.Map(Binary{Two::kMultiply}, {x, net.Map(Unary{Unary::Function::kSigmoid}, {x})});
}

constexpr Route kRoutes[] = {
    {"max-pool", "A padded max pool is right.",
     [](Net& net, TensorId x) { return net.Pool(x, true, SquareWindow(3, 2), Padding::kSame); }},
    {"mean", "The mean of each plane is right.", [](Net& net, TensorId x) { return net.Mean(x); }},
    {"add", "The sum of two inputs is right.", WithSecondInput<Two::kAdd>},
    {"multiply", "The DPU's product of two inputs is right.", WithSecondInput<Two::kMultiply>},
    {"residual", "The sum of a layer's input and its output is right.",
     [](Net& net, TensorId x) {
       return net.Map(Binary{Two::kAdd}, {x, net.Convolve(x, {.channels = 48})});
     }},
    {"split-join", "Layers read and write their parts of a larger tensor in place.",
     [](Net& net, TensorId x) {
       const TensorId whole = net.Convolve(x, {.channels = 64});
       return net.Convolve(net.Join({whole, net.Convolve(net.Channels(whole, 32, 32), {})}), {});
     }},
    {"grouped", "A grouped convolution is right.",
     [](Net& net, TensorId x) {
       return net.Convolve(x, {.channels = 24, .window = SquareWindow(3)}, 4);
     }},
    {"dilated", "A dilated convolution is right.",
     [](Net& net, TensorId x) {
       return net.Convolve(x, {.window = {{3, 1, 2}, {3, 1, 2}}});
     }},
    {"multiplier", "A depthwise convolution with a depth multiplier is right.",
     [](Net& net, TensorId x) {
       return net.Convolve(x, {.channels = 96, .window = SquareWindow(3), .depthwise = true});
     }},
    {"requantise", "A change of scale is right.",
     [](Net& net, TensorId x) { return net.Map(Convert{}, {x}); }},
    {"table", "An activation from a lookup table is right.", Silu},
    {"tables", "Two tables are loaded between convolutions, all started by one kick.",
     [](Net& net, TensorId x) {
       const TensorId first =
           net.Map(Unary{Unary::Function::kLeakyRelu, 0.3}, {net.Convolve(x, {})});
       return Silu(net, net.Convolve(first, {}));
     }},
};

Graph Build(const Route& route) {
  Net net(1, DataType::kInt8);
  return net.Finish({route.build(net, net.Input({1, 12, 10, 48}))});
}

void CheckRepeatable(Context& context, int core) {
  constexpr int kSessions = 20;
  const Graph graph = RandomNetwork(3, 24);
  const Program program = Compile(graph, OptionsFor(context.device(), {.reuse_memory = true}));
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  const std::vector<Bytes> expected =
      Session(context.device(), Compile(graph, OptionsFor(context.device()))).Run(inputs);
  for (int seed = 0; seed < kSessions; ++seed) {
    PoisonedDevice device(context.device(), seed);
    context.Check(Session(device, program, core).Run(inputs) == expected,
                  "Session {} gave other bytes", seed);
  }
}

void CheckThreads(Context& context, int core) {
  constexpr int kThreads = 4, kRuns = 10;
  const Graph graph = RandomNetwork(5, 12);
  const auto loaded = std::make_shared<LoadedProgram>(
      context.device(), Compile(graph, OptionsFor(context.device(), {.reuse_memory = true})));
  std::vector<std::future<int>> threads;
  for (int seed = 0; seed < kThreads; ++seed) {
    const std::vector<Bytes> inputs = NoiseInputs(graph, seed),
                             alone = Session(loaded, core).Run(inputs);
    threads.push_back(std::async(std::launch::async, [=] {
      Session session(loaded, core);
      int wrong = 0;
      for (int run = 0; run < kRuns; ++run) wrong += session.Run(inputs) != alone;
      return wrong;
    }));
  }
  for (std::future<int>& thread : threads) {
    const int wrong = thread.get();
    context.Check(wrong == 0, "{} of a thread's {} runs gave other bytes", wrong, kRuns);
  }
}

}  // namespace

void AddOperators(Cases& cases, int core) {
  for (const Route& route : kRoutes) {
    cases.push_back({fmt::format("core{}.operator.{}", core, route.name), route.description,
                     [=](Context& context) { CheckOnCore(context, Build(route), {}, core); }});
  }
  cases.push_back({fmt::format("core{}.operator.tables-unchained", core),
                   "The same, with each task started by the driver.", [=](Context& context) {
                     CheckOnCore(context, Build(*std::rbegin(kRoutes)),
                                 CompileOptions().Forbid({Form::kChainedTable}), core);
                   }});
  AddCase(cases, core, "operator.reused-memory",
          "A branching network in reused, poisoned memory gives the same bytes in 20 Sessions.",
          CheckRepeatable);
  AddCase(cases, core, "operator.threads",
          "Threads whose Sessions share weights each get their own results.", CheckThreads);
}

}  // namespace rocket::selftest
