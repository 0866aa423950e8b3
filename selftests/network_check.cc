// SPDX-License-Identifier: MIT
#include "selftests/network_check.h"

#include <map>

#include "userspace/device/poisoned_device.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/compile.h"

namespace rocket::selftest {
namespace {

// A small plane is run on several inputs, so that each channel has this many values.
constexpr int kValuesPerChannel = 32;

std::vector<std::vector<Bytes>> NoiseRuns(const Graph& graph) {
  const Tensor& output = graph.tensors[graph.outputs[0]];
  std::vector<std::vector<Bytes>> runs(
      DivideUp(kValuesPerChannel, output.elements() / output.channels()));
  for (size_t i = 0; i < runs.size(); ++i) runs[i] = NoiseInputs(graph, i + 1);
  return runs;
}

}  // namespace

Graph SweepLayer(int channels, int output_zero_point) {
  return SyntheticNetwork(channels, DataType::kUint8, {1, 8, 8, 64}, 109)
      .Convolve(
          {.channels = channels, .weight_zero_point = 141, .output_zero_point = output_zero_point})
      .graph();
}

Program CompileFor(const Context& context, const Graph& graph, CompileOptions options) {
  const DeviceInfo& info = context.device().info();
  options.target.chip = info.chip;
  options.target.chains = info.chains;
  options.target.completes_pooling = info.completes_pooling;
  const auto needs_ppu = [](const Operator& op) { return op.As<MaxPool>() != nullptr; };
  if (!info.completes_pooling && std::ranges::any_of(graph.operators, needs_ppu))
    throw Skip{"this driver would time a pooling task out"};
  return Compile(graph, options);
}

std::vector<LayerScore> ScoreOnCore(Context& context, const Graph& graph, const Program& program,
                                    int core) {
  for (const Placement& placement : program.placements) {
    context.Check(placement.on_npu(), "invalid case: {} runs on the CPU: {}", placement.name,
                  placement.why_cpu);
  }
  PoisonedDevice device(context.device(), 1);
  Session session(device, program, core);
  const std::vector<std::vector<Bytes>> runs = NoiseRuns(graph);

  std::map<int, uint64_t> before;
  for (const int index : device.info().cores) before[index] = device.InterruptCount(index);
  std::vector<LayerScore> layers = ScoreLayers(graph, session, runs);
  for (const auto& [index, count] : before) {
    const uint64_t raised = device.InterruptCount(index) - count;
    context.Check(index == core ? raised >= runs.size() : raised == 0,
                  "core {} raised {} interrupt(s) during {} job(s) pinned to core {}", index,
                  raised, runs.size(), core);
  }

  for (const auto& [op, score] : layers) {
    const Shape& shape = graph.tensors[graph.operators[op].output()].shape;
    context.Note(fmt::format("{} {}: {}", Name(graph.operators[op]),
                             Describe(Shape(shape.begin() + 1, shape.end())), score.Summary()));
    context.Check(score.UninformativeChannels() == 0,
                  "invalid case: the reference of {} channel(s) is constant or at the zero point",
                  score.UninformativeChannels());
  }
  return layers;
}

Bytes RunOnce(Device& device, const Graph& graph, const Program& program, int core) {
  return Session(device, program, core).Run(NoiseInputs(graph, 1))[0];
}

void CheckScores(Context& context, const std::vector<LayerScore>& layers) {
  for (const auto& [op, score] : layers) {
    context.Check(score.passed(), "layer {}: wrong channels {}", op, score.FailedChannels());
  }
}

void CheckOnCore(Context& context, const Graph& graph, const CompileOptions& options, int core) {
  CheckScores(context, ScoreOnCore(context, graph, CompileFor(context, graph, options), core));
}

}  // namespace rocket::selftest
