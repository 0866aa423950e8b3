// SPDX-License-Identifier: MIT
// The hazards that were first found on an RK3588, each with its fix and without, and the probes of
// what is still in doubt. docs/rk3588.md explains them.
#include <cerrno>

#include "selftests/driver/raw_job.h"
#include "selftests/network_check.h"
#include "selftests/rk3588/suites.h"
#include "userspace/device/poisoned_device.h"
#include "userspace/ir/float_network.h"
#include "userspace/ir/reference.h"
#include "userspace/ir/synthetic.h"

namespace rocket::selftest::rk3588 {
namespace {

constexpr int kSweep[] = {56, 88, 120};

// Scores the sweep's layer as it stands after a job that may have failed.
reference::Score ScoreSweepLayer(Context& context, int core, const Graph& graph,
                                 const Program& program, JobStatus& status) {
  PoisonedDevice device(context.device(), 1);
  Session session(device, program, core);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  try {
    session.Run(inputs);
  } catch (const Error& error) {
    context.Note(error.what());
  }
  status = session.jobs().at(0).status;
  reference::Score score(graph.tensors[graph.outputs[0]]);
  score.Add(session.ReadTensor(graph.outputs[0]),
            reference::Evaluate(graph, graph.operators[0], inputs[0]));
  context.Note(score.Summary());
  return score;
}

void OneWordForAnyChannels(Context& context, int core) {
  for (const int channels : kSweep) {
    const Graph graph = SweepLayer(channels, 117);
    const Program program = CompileFor(context, graph, {ChannelForm::kTrueCount});
    const uint32_t word = DecodeTasks(program).at(0).Whole(dpu::kPassAtoms);
    context.Check(word == 0x124, "invalid case: BS_OW_CFG is {:#x}", word);
    CheckScores(context, ScoreOnCore(context, graph, program, core));
  }
}

void PartialPass(Context& context, int core) {
  const Graph graph = SweepLayer(kSweep[0], 117);
  Program program = CompileFor(context, graph, {ChannelForm::kTrueCount});
  PatchField(program, {&core::kChannels, &dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels},
             kSweep[0]);
  JobStatus status{};
  const std::string failed =
      ScoreSweepLayer(context, core, graph, program, status).FailedChannels();
  context.Check(CanBeSame(status, JobStatus::kTimedOut), "the job did not time out");
  context.Check(failed == "32-55", "the unwritten channels are '{}'", failed);
  CheckOnCore(context, graph, {ChannelForm::kTrueCount}, core);
}

// Each probe's first answer is the one that the sim assumes.
void Conclude(Context& context, const char* probe, bool as_assumed, const char* assumed,
              const char* other) {
  context.Conclude(as_assumed ? assumed : other);
  context.Note(
      fmt::format("held: {}={}, {}as assumed", probe, context.answer(), as_assumed ? "" : "NOT "));
}

void ProbePassAtoms(Context& context, int core) {
  const Graph graph = SweepLayer(kSweep[0], 117);
  Program program = CompileFor(context, graph, {ChannelForm::kTrueCount});
  PatchField(program, {&dpu::kPassAtoms, &dpu::kPassAtoms1, &dpu::kPassAtoms2}, 1);
  PatchField(program, dpu::kPassStride, DecodeTasks(program).at(0)[dpu::kGroupStride]);
  JobStatus status{};
  const bool right = ScoreSweepLayer(context, core, graph, program, status).passed();
  context.Note(status == JobStatus::kDone ? "the job ended" : "the job did not end");
  Conclude(context, "bs-ow-cfg", !right, "partly-unwritten", "no-effect");
}

// Below 0 the entries are 0, and so without the offset is the integer that becomes a float.
void ProbeScaledZero(Context& context, int core) {
  FloatNetwork net(1);
  const TensorId y = net.Convolve(net.Input({1, 8, 8, 16}), {16});
  const TensorId large = net.Map(Binary{Binary::Function::kMultiply}, {y, net.Constant({1}, 8, 8)});
  const Graph graph =
      net.Finish({net.Convolve(net.Map(Unary{Unary::Function::kHardSwish}, {large}), {16})});
  Program program = CompileFor(context, graph, {.least_float_work = 1});
  const auto run = [&] { return RunOnce(context.device(), graph, program, core); };
  const Bytes odd = run();
  PatchField(program, dpu::kOutputOffset, 0);
  const Bytes plain = run();
  float largest = 0;
  for (size_t at = 0; at < odd.size(); at += sizeof(float))
    largest = std::max(largest, std::abs(Load<float>(odd, at) - Load<float>(plain, at)));
  context.Note(fmt::format("without the offset, results move by up to {:.3g}", largest));
  Conclude(context, "scaled-zero", largest > 0.25, "wraps", "zero");
}

void CoreNumberIsTheKernels(const Client& client) {
  RawJob raw(client);
  const std::vector<uint64_t> good = raw.Words(0);
  for (const hw::Command command : {hw::Command{cna::kBlock.target, kCnaPointer, 0x0e},
                                    hw::Command{core::kBlock.target, kCorePointer, 0x0e},
                                    hw::Command{core::kBlock.target, 0x300c, 0}}) {
    std::vector<uint64_t> words = good;
    words[0] = command.word();
    raw.SetWords(0, words);
    client.Expect(EINVAL, raw.ForCreate(), "a word that would hang the core");
  }
}

}  // namespace

void AddFindings(Cases& cases, int core) {
  AddCase(cases, core, "bs-ow-cfg.0x124",
          "One value of BS_OW_CFG writes all of 56, 88 and 120 channels.", OneWordForAnyChannels);
  // The layer sums a group of padding channels that the host does not pack.
  AddZeroInit(cases, core,
              SyntheticNetwork(1, DataType::kUint8, {1, 6, 6, 16}, 128)
                  .Convolve({.channels = 16, .weight_zero_point = 100})
                  .graph());
}

void AddRecovery(Cases& cases, int core) {
  AddCase(cases, core, "hang.partial-pass",
          "A count of 56 channels times out with 32 written; the next job works.", PartialPass);
  cases.back().hangs = true;
}

Cases WordCases() {
  return {{"driver.words.core-number", "No word can change a core's number or stop its clock.",
           CoreNumberIsTheKernels}};
}

Cases ProbeCases(int core, const std::string& pattern, bool /*risky_too*/) {
  return Matching(
      {{"probe.scaled-zero", "What does an integer of 0 give when it is scaled into fp16?",
        [=](Context& context) { ProbeScaledZero(context, core); }},
       {"probe.bs-ow-cfg", "What does BS_OW_CFG do if it counts one atom for a pass of two?",
        [=](Context& context) { ProbePassAtoms(context, core); }, true}},
      pattern);
}

}  // namespace rocket::selftest::rk3588
