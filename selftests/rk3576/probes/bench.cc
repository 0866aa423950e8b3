// SPDX-License-Identifier: MIT
#include "selftests/rk3576/probes/bench.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/compile.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::selftest::rk3576 {
namespace {

// A board has been seen to leave one job in ten blank after a hang.
constexpr int kRecoveryAttempts = 3;

}  // namespace

Experiment::Experiment(const Graph& graph, const CompileOptions& options)
    : program(Compile(graph, CompileOptions(options).KeepPlain())),
      input(NoiseInputs(graph, 1)[0]),
      expected(reference::Evaluate(graph, graph.operators[0], input)) {
  const Placement& placement = program.placements[0];
  if (!placement.on_npu()) Fail(ErrorKind::kInternal, "invalid probe: {}", placement.why_cpu);
}

Experiment Experiment::With(const hw::Field& field, int64_t value) const {
  Experiment changed = *this;
  PatchField(changed.program, field, value);
  return changed;
}

Graph ProbeLayer(Shape input, LayerSpec spec) {
  spec.output_zero_point = 0;
  return SyntheticNetwork(1, DataType::kInt8, std::move(input), 30).Convolve(spec).graph();
}

Experiment Ramp(int weight, bool depthwise) {
  constexpr int kChannels = 32;
  Tensor weights{
      "weights", DataType::kInt8, {depthwise ? 1 : kChannels, 1, 1, kChannels}, {{1}, {0}}};
  weights.data.Edit().resize(weights.elements());
  for (int i = 0; i < kChannels; ++i)
    weights.data.Edit()[depthwise ? i : i * (kChannels + 1)] = weight;
  const Tensor cube{"ramp", DataType::kInt8, {1, 4, 4, kChannels}, {{1}, {-128}}};
  Graph graph;
  graph.inputs = {graph.Add(cube)};
  graph.outputs = {graph.Apply(Convolution{.weights = graph.Add(weights), .depthwise = depthwise},
                               graph.inputs[0], cube)};

  Experiment ramp(graph);
  for (size_t i = 0; i < ramp.input.size(); ++i) ramp.input[i] = i * 7 + i / 256;
  ramp.tolerance = 0;
  return Expect(ramp, [=](int step) { return step * weight - 128; });
}

Experiment Expect(Experiment ramp, const std::function<int64_t(int)>& result) {
  for (size_t i = 0; i < ramp.input.size(); ++i) {
    ramp.expected[i] = std::clamp<int64_t>(result(ramp.input[i] ^ 0x80), -128, 127);
  }
  return ramp;
}

bool Within(ByteView a, ByteView b, int tolerance) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [=](uint8_t x, uint8_t y) {
    return std::abs((x ^ 0x80) - (y ^ 0x80)) <= tolerance;
  });
}

Trial Bench::Run(const std::string& label, const Experiment& experiment) {
  Session session(context_.device(), experiment.program, core_);
  const TensorId output = experiment.program.outputs[0];
  const Bytes before = session.ReadTensor(output);
  const uint64_t interrupts = context_.device().InterruptCount(core_);
  try {
    session.Run({experiment.input});
  } catch (const Error&) {
    if (session.jobs().empty() || !CanBeSame(session.jobs().back().status, JobStatus::kTimedOut))
      throw;
  }
  Trial trial{.done = session.jobs().back().status == JobStatus::kDone,
              .output = session.ReadTensor(output)};
  trial.right = Within(trial.output, experiment.expected, experiment.tolerance);
  trial.interrupted = context_.device().InterruptCount(core_) != interrupts;
  trial.untouched = trial.output == before;
  const char* const bytes = trial.untouched ? "nothing written" : "other output";
  context_.Note(fmt::format("{}: {}, {}", label, trial.done ? "completed" : "timed out",
                            trial.right ? "expected output" : bytes));
  return trial;
}

void Bench::Control(const std::string& label, const Experiment& experiment) {
  control_ = experiment;
  if (Run("control, " + label, experiment).passed()) return;
  Fail(ErrorKind::kDevice, "the control failed, so this probe can settle nothing");
}

bool Bench::Recovers() {
  for (int i = 0; control_ && i < kRecoveryAttempts; ++i) {
    context_.device().Rest();
    if (Run("the control again", *control_).passed()) return true;
  }
  return false;
}

Trial Bench::Try(const std::string& label, const Experiment& experiment) {
  Trial trial = Run(label, experiment);
  if (!trial.done && !Recovers()) {
    Fail(ErrorKind::kDevice, "the core did not recover from the hang; reboot before going on");
  }
  return trial;
}

}  // namespace rocket::selftest::rk3576
