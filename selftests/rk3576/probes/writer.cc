// SPDX-License-Identifier: MIT
// Probes of how the DPU writes its output.
#include <algorithm>
#include <set>

#include "selftests/rk3576/probes/probe.h"
#include "userspace/npu/fixed_tiling.h"

namespace rocket::selftest::rk3576 {
namespace {

Graph Pointwise(int channels) { return ProbeLayer({1, 8, 8, 64}, {.channels = channels}); }

// Makes a probe that sets one field of BS_OW_CFG to the RK3588's value. `assumed` is the symptom
// that was reported.
Probe Switch(const char* name, const char* question, const hw::Field& field, int value,
             std::string_view assumed) {
  const auto run = [&field, value](Bench& bench) -> std::string {
    const Experiment layer(Pointwise(64));
    bench.Control("the vendor's value", layer);
    const Trial trial = bench.Try("the RK3588's value", layer.With(field, value));
    if (trial.done) return trial.right ? "no-effect" : "wrong";
    return trial.right ? "timeout" : "wrong-and-timeout";
  };
  std::vector<Hypothesis> symptoms{{"wrong", "the job completes with a wrong output"},
                                   {"timeout", "the output is right, but the job times out"},
                                   {"wrong-and-timeout", "the output is wrong, and it times out"},
                                   {"no-effect", "nothing changes"}};
  std::stable_partition(symptoms.begin(), symptoms.end(),
                        [&](const Hypothesis& one) { return one.name == assumed; });
  return {name, question, run, symptoms, {&field}};
}

// Each of these counts fills an even number of groups, and is no multiple of 32.
std::string SizeE2(Bench& bench) {
  std::set<std::string> answers;
  for (const int channels : {20, 50, 60, 90, 114}) {
    bench.Control(fmt::format("{} channels, padded", channels), Experiment(Pointwise(channels)));
    const Experiment layer(Pointwise(channels), {ChannelForm::kTrueCount});
    const bool set = bench.Try("bit 8 set", layer.With(dpu::kLastPassGroups, 2)).passed();
    const bool clear = bench.Try("bit 8 clear", layer.With(dpu::kLastPassGroups, 1)).passed();
    answers.insert(set ? (clear ? "either" : "parity") : (clear ? "modulo-32" : ""));
  }
  return answers.size() == 1 ? *answers.begin() : "";
}

std::string RoundedStride(Bench& bench) {
  const Graph graph = ProbeLayer({1, 5, 5, 32}, {});
  Experiment layer(graph);
  bench.Control("groups 25 atoms apart", layer);
  layer.program = CompileWithPlan(graph, {}, {25, 28, false, false, {{0, {{0, 4096}}}}});
  if (bench.Try("28 apart", layer).passed()) return "register";
  layer.program.cubes.at(graph.outputs[0]).layout.group_stride = 25;
  return bench.Try("28 apart, read as 25", layer).passed() ? "plane" : "";
}

std::string WideOutput(Bench& bench) {
  Experiment ramp = Ramp();
  bench.Control("int8 output", ramp);
  // Make room for four bytes for each element.
  ramp.program.buffers[ramp.program.cubes.at(ramp.program.outputs[0]).start.buffer].size *= 4;
  if (bench.Run("int32 on the same stage", ramp.With(dpu::kOutputPrecision, 4)).done) return "";
  return bench.Recovers() ? "cleared-by-recovery" : "survives-recovery";
}

}  // namespace

Probes WriterProbes() {
  return {
      Switch("rgp-counter", "What does RGP_CNTER of 0 do?", dpu::kRgpCounter, 0, "wrong"),
      Switch("ow-src", "What does OW_SRC of 0 do?", dpu::kOwSrc, 0, "wrong-and-timeout"),
      Switch("ow-bit-12", "What does clearing bit 12 of 0x4050 do?", dpu::kPassGroups, 1,
             "timeout"),
      Switch("ow-bit-16", "What does clearing bit 16 of 0x4050 do?", dpu::kOwBits1916, 0,
             "timeout"),
      {"size-e-2",
       "What does SIZE_E_2 follow, at 20, 50, 60, 90 and 114 channels?",
       SizeE2,
       {{"parity", "the parity of the 16-channel groups"},
        {"modulo-32", "the channels modulo 32", "--channel-form true-count hangs"},
        {"either", "both values work"}},
       {&dpu::kLastPassGroups}},
      {"rounded-stride",
       "Does a direct task obey a group stride above its plane?",
       RoundedStride,
       {{"register", "it does"}, {"plane", "it writes whole planes one after another"}},
       {&dpu::kGroupStride}},
      {"wide-output",
       "Does the driver's recovery clear what a partial int32 stage leaves?",
       WideOutput,
       {{"cleared-by-recovery", "it does"}, {"survives-recovery", "later jobs write nothing"}},
       {&dpu::kOutputPrecision},
       true},
  };
}

}  // namespace rocket::selftest::rk3576
