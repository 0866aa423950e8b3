// SPDX-License-Identifier: MIT
// compile MODEL: the time and memory that reading and compiling it take.
// compile: how the time grows with the count of layers.
#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "userspace/frontends/model.h"
#include "userspace/ir/branching.h"
#include "userspace/npu/compile.h"

namespace rocket {
namespace {

const CompileOptions kOptions{.reuse_memory = true};

template <typename Body>
double Seconds(Body body) {
  const auto start = std::chrono::steady_clock::now();
  body();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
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
  const double seconds = Seconds([&] { Compile(LoadModel(path), kOptions); });
  fmt::print("{:.2f} s; at most {:.1f} MiB resident, {:.2f} times the file\n", seconds,
             PeakBytes() / (1 << 20), PeakBytes() / std::filesystem::file_size(path));
}

// Blocks as in YOLOv8, of ten operators each: they split, add, join and use a table.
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

void MeasureGrowth() {
  for (const int blocks : {10, 100, 1000}) {
    const Graph graph = Blocks(blocks);
    double best = HUGE_VAL;
    for (int run = 0; run < 5; ++run)
      best = std::min(best, Seconds([&] { Compile(graph, kOptions); }));
    fmt::print("{} operators: {:.1f} ms\n", graph.operators.size(), 1000 * best);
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
