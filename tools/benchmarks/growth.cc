// SPDX-License-Identifier: MIT
// How the time to compile a network, and to load and run it on the sim, grows with its outputs and
// its submits.
#include <fmt/core.h>

#include <cmath>
#include <ctime>

#include "userspace/device/open.h"
#include "userspace/ir/branching.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"

namespace rocket {
namespace {

// The least of three, in the processor's time.
template <typename Body>
double Milliseconds(Body body) {
  double least = HUGE_VAL;
  for (int run = 0; run < 3; ++run) {
    const std::clock_t start = std::clock();
    body();
    least = std::min(least, 1e3 * (std::clock() - start) / CLOCKS_PER_SEC);
  }
  return least;
}

// Each convolution gives an output. In a chain, a softmax on the CPU lies between any two.
Graph Convolutions(int count, bool chain) {
  BranchingNetwork net(1, DataType::kInt8);
  TensorId x = net.Input({1, 2, 2, 16});
  std::vector<TensorId> outputs;
  for (int i = 0; i < count; ++i) {
    outputs.push_back(net.Convolve(x, {.channels = 16}));
    if (chain) x = net.Map(Softmax{}, {outputs.back()});
  }
  return net.Finish(outputs);
}

void Measure(int count, bool chain) {
  const Graph graph = Convolutions(count, chain);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  Program program;
  const double compiling = Milliseconds([&] { program = Compile(graph, {.reuse_memory = true}); });
  size_t submits = 0;
  const double running = Milliseconds([&] {
    const auto device = OpenDevice("sim");
    Session session(*device, program);
    session.Run(inputs);
    submits = session.jobs().size();
  });
  fmt::print("{} outputs in {} submit(s): compiling {:.0f} ms, loading and running {:.0f} ms\n",
             count, submits, compiling, running);
}

}  // namespace
}  // namespace rocket

int main() {
  try {
    for (const bool chain : {false, true}) {
      for (const int count : {1000, 4000, 16000}) rocket::Measure(count, chain);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "growth: %s\n", error.what());
    return 1;
  }
}
