// SPDX-License-Identifier: MIT
// The three hazards that docs/hazards.md explains in detail, each with its fix and without.
#include "selftests/network_check.h"
#include "selftests/rk3576/suites.h"
#include "userspace/base/error.h"
#include "userspace/ir/reference.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/compile.h"

namespace rocket::selftest::rk3576 {
namespace {

constexpr int kFloorChannels = 128;

Graph FloorLayer(int zero_point) {
  return SyntheticNetwork(1, DataType::kUint8, {1, 16, 16, 16}, 128)
      .Convolve({.channels = kFloorChannels,
                 .window = SquareWindow(5, 2),
                 .weight_zero_point = 133,
                 .output_zero_point = zero_point})
      .graph();
}

void EqualShifts(Context& context, int core) { CheckOnCore(context, FloorLayer(128), {}, core); }

void FloorWithLift(Context& context, int core) {
  CheckOnCore(context, FloorLayer(128), {.output_form = OutputForm::kFloorWithLift}, core);
}

void FloorWithoutLift(Context& context, int core) {
  const Graph graph = FloorLayer(128);
  const Program program = Compile(graph, {.output_form = OutputForm::kFloor});
  const int right = ScoreOnCore(context, graph, program, core)[0].score.ChannelsWithin(1);
  context.Check(right == 0, "{} channels survived", right);

  Bytes floored = reference::Evaluate(graph, graph.operators[0], NoiseInputs(graph, 1)[0]);
  for (uint8_t& value : floored) value = std::max<uint8_t>(value, 128);
  reference::Score score(graph.tensors[graph.outputs[0]]);
  score.Add(RunOnce(context.device(), graph, program, core), floored);
  context.Check(score.passed(), "against a reference with a floor: {}", score.Summary());
}

void FloorAtZeroPointZero(Context& context, int core) {
  const Graph graph = FloorLayer(0);
  CheckOnCore(context, graph, {.output_form = OutputForm::kFloor}, core);
  const auto output = [&](OutputForm form) {
    return RunOnce(context.device(), graph, Compile(graph, {.output_form = form}), core);
  };
  const Bytes plain = output(OutputForm::kFloor);
  context.Check(output(OutputForm::kFloorWithLift) == plain, "the lift changes the output");
  context.Check(output(OutputForm::kEqualShifts) == plain, "equal shifts change the output");
}

// The second layer sums a group of padding channels that no task writes.
Graph NarrowLayers() {
  return SyntheticNetwork(1, DataType::kUint8, {1, 6, 6, 8}, 128)
      .Convolve({.channels = 8, .window = SquareWindow(3), .depthwise = true})
      .Convolve({.channels = 16, .weight_zero_point = 100})
      .graph();
}

void LastPassFromModulo32(Context& context, int core) {
  constexpr int kChannels = 56;
  const Graph graph = SweepLayer(kChannels, 117);
  Program program = Compile(graph, {ChannelForm::kTrueCount});
  PatchField(program, dpu::kLastPassGroups, kChannels % 32 == 0 ? 2 : 1);

  Session session(context.device(), program, core);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  try {
    session.Run(inputs);
  } catch (const Error& error) {
    context.Note(error.what());
  }
  context.Check(CanBeSame(session.jobs().at(0).status, JobStatus::kTimedOut),
                "the job did not time out");
  reference::Score score(graph.tensors[graph.outputs[0]]);
  score.Add(session.ReadTensor(graph.outputs[0]),
            reference::Evaluate(graph, graph.operators[0], inputs[0]));
  context.Note("before the hang: " + score.Summary());
  context.Check(score.FailedChannels() == "32-55", "the unwritten channels are '{}'",
                score.FailedChannels());

  CheckOnCore(context, graph, {ChannelForm::kTrueCount}, core);
}

}  // namespace

void AddFindings(Cases& cases, int core) {
  AddCase(cases, core, "floor.equal-shifts", "Equal shifts keep the results below the zero point.",
          EqualShifts);
  AddCase(cases, core, "floor.with-lift", "The lift keeps them in the floor form.", FloorWithLift);
  AddCase(cases, core, "floor.without-lift",
          "Without the lift, every channel is floored at the zero point.", FloorWithoutLift);
  AddCase(cases, core, "floor.zero-point-0",
          "At zero point 0, the three forms give the same bytes.", FloorAtZeroPointZero);
  AddZeroInit(cases, core, NarrowLayers());
}

void AddRecovery(Cases& cases, int core) {
  AddCase(cases, core, "hang.last-pass-modulo-32",
          "BS_OW_CFG chosen from oc % 32 times out with 32 of 56 channels; the next job works.",
          LastPassFromModulo32);
  cases.back().hangs = true;
}

}  // namespace rocket::selftest::rk3576
