// SPDX-License-Identifier: MIT
// Given a model, this measures the time and memory that reading and compiling it take. Otherwise it
// shows how time grows with a network's layers, outputs and submits.
#include <fmt/core.h>

#include <cmath>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "userspace/device/open.h"
#include "userspace/frontends/model.h"
#include "userspace/ir/branching.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"

namespace rocket {
namespace {

const CompileOptions kOptions{.reuse_memory = true};

// Returns the least CPU time that any of the runs took.
template <typename Body>
double Milliseconds(int runs, Body body) {
  double least = HUGE_VAL;
  for (int run = 0; run < runs; ++run) {
    const std::clock_t start = std::clock();
    body();
    least = std::min(least, 1e3 * (std::clock() - start) / CLOCKS_PER_SEC);
  }
  return least;
}

double PeakBytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

void MeasureModel(const char* path) {
  const double seconds = Milliseconds(1, [&] { Compile(LoadModel(path), kOptions); }) / 1e3;
  fmt::print("{:.2f} s; at most {:.1f} MiB resident, {:.2f} times the file\n", seconds,
             PeakBytes() / (1 << 20), PeakBytes() / std::filesystem::file_size(path));
}

// Makes blocks as in YOLOv8, of ten operators each. They split, add, join and use a table.
Graph Blocks(int count) {
  BranchingNetwork net(1, DataType::kInt8);
  TensorId x = net.Input({1, 14, 14, 64});
  for (int i = 0; i < count; ++i) {
    x = net.Convolve(x, {.channels = 64});
    x = net.Map(Binary{Binary::Function::kMultiply},
                {x, net.Map(Unary{Unary::Function::kSigmoid}, {x})});
    const TensorId kept = net.Channels(x, 0, 32), changed = net.Channels(x, 32, 32);
    const TensorId branch = net.Convolve(net.Convolve(changed, {.window = SquareWindow(3)}), {});
    x = net.Convolve(
        net.Join({kept, changed, net.Map(Binary{Binary::Function::kAdd}, {changed, branch})}),
        {.channels = 64});
  }
  return net.Finish({x});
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

void MeasureOutputs(int count, bool chain) {
  const Graph graph = Convolutions(count, chain);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  Program program;
  const double compiling = Milliseconds(3, [&] { program = Compile(graph, kOptions); });
  size_t submits = 0;
  const double running = Milliseconds(3, [&] {
    const auto device = OpenDevice("sim");
    Session session(*device, program);
    session.Run(inputs);
    submits = session.jobs().size();
  });
  fmt::print("{} outputs in {} submit(s): compiling {:.0f} ms, loading and running {:.0f} ms\n",
             count, submits, compiling, running);
}

void MeasureGrowth() {
  for (const int blocks : {10, 100, 1000}) {
    const Graph graph = Blocks(blocks);
    const double best = Milliseconds(5, [&] { Compile(graph, kOptions); });
    fmt::print("{} operators: {:.1f} ms\n", graph.operators.size(), best);
  }
  for (const bool chain : {false, true}) {
    for (const int count : {1000, 4000, 16000}) MeasureOutputs(count, chain);
  }
}

}  // namespace
}  // namespace rocket

int main(int argc, char** argv) {
  try {
    argc > 1 ? rocket::MeasureModel(argv[1]) : rocket::MeasureGrowth();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "compile: %s\n", error.what());
    return 1;
  }
}
