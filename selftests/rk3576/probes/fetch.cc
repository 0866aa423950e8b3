// SPDX-License-Identifier: MIT
// Probes of what the CNA reads, and of how tasks start and end.
#include "selftests/rk3576/probes/probe.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/fixed_tiling.h"

namespace rocket::selftest::rk3576 {
namespace {

Experiment Plain() { return Experiment(ProbeLayer({1, 6, 8, 32}, {})); }

std::string Dilation(Bench& bench) {
  const auto layer = [](int dilation) {
    return ProbeLayer({1, 9, 11, 32},
                      {.window = {{3, 1, dilation}, {3, 1, dilation}}, .padding = Padding::kValid});
  };
  bench.Control("no dilation", Experiment(layer(1)));
  Graph graph = layer(2);
  CompileOptions options;
  options.target.asked_for.Add(Form::kDilation);
  const Experiment dilated(graph, options);
  const Trial trial = bench.Try("the RK3588's fields at 2", dilated);
  if (!trial.done) return "hangs";
  if (trial.right) return "works";
  graph.operators[0].kind.Get<Convolution>().window = SquareWindow(3);
  const Bytes undilated = reference::Evaluate(graph, graph.operators[0], dilated.input);
  return Within(trial.output, undilated, 1) ? "ignored" : "";
}

// A row of these layers takes 64 granules.
std::string FeatureArea(Bench& bench) {
  // Each is one task, where the compiler might choose two.
  const auto rows = [](int count) {
    const Graph graph = ProbeLayer({1, count, 64, 64}, {});
    const int pixels = count * 64;
    Experiment layer(graph);
    layer.program = CompileWithPlan(graph, {}, {pixels, pixels, false, false, {{0, {{0}}}}});
    return layer;
  };
  bench.Control("4096 granules", rows(64));
  const Trial larger = bench.Try("5120 granules", rows(80));
  const Trial largest = bench.Try("6144 granules", rows(96));
  if (larger.passed() && largest.passed()) return "granted";
  return larger.passed() || largest.passed() ? "" : "capped";
}

std::string RowEndLow(Bench& bench) {
  bench.Control("the width", Plain());
  return bench.Try("1", Plain().With(cna::kRowEndLow, 1)).passed() ? "ignored" : "matters";
}

std::string ExtraLanes(Bench& bench) {
  constexpr int kChannels = 20;
  Experiment layer(ProbeLayer({1, 6, 8, kChannels}, {}), {ChannelForm::kTrueCount});
  bench.Control("20 input channels, and weights of 0 for the rest of the group", layer);
  const ByteSpan weights = ConstantsToPatch(layer.program, cna::kWeightAddress);
  for (int i = 0; i < 32 * 32; ++i) {
    if (i % 32 >= kChannels) weights[i] = 100;
  }
  const Trial trial = bench.Try("weights of 100 there", layer);
  return !trial.done ? "" : trial.right ? "unread" : "summed";
}

std::string PoolInterrupt(Bench& bench) {
  bench.Control("a convolution", Plain());
  if (!bench.Try("its interrupt", Plain()).interrupted) return "";
  const Trial trial = bench.Try("a job that ends in a pool",
                                Experiment(SyntheticNetwork(1, DataType::kInt8, {1, 8, 8, 32}, 128)
                                               .Pool(SquareWindow(2, 2), Padding::kValid)
                                               .graph()));
  return !trial.right ? "" : trial.interrupted ? "raised" : "silent";
}

std::string PointerBit0(Bench& bench) {
  bench.Control("0x0e", Plain());
  Experiment layer = Plain();
  PatchField(layer.program, {&cna::kPointer, &core::kPointer, &dpu::kPointer, &rdma::kPointer},
             0x0f);
  const Trial trial = bench.Try("0x0f", layer);
  return trial.passed() ? "no-effect" : trial.untouched ? "blank" : "";
}

}  // namespace

Probes FetchProbes() {
  return {
      {"dilation",
       "Do the RK3588's dilation fields work?",
       Dilation,
       {{"hangs", "the job times out"}, {"works", "they do"}, {"ignored", "they have no effect"}},
       {&cna::kDilationX, &cna::kDilationY}},
      {"feature-area",
       "Does a task get a feature area of more than 4096 granules?",
       FeatureArea,
       {{"granted", "it does"}, {"capped", "it does not", "layers with large planes are wrong"}},
       {&cna::kFeatureGranules}},
      {"row-end-low",
       "Does the low half of 0x118c matter?",
       RowEndLow,
       {{"ignored", "it does not"}, {"matters", "it must be the width"}},
       {&cna::kRowEndLow}},
      {"extra-lanes",
       "Are the lanes past the programmed input channels summed?",
       ExtraLanes,
       {{"unread", "they are not"}, {"summed", "a whole group is"}},
       {&cna::kFetchChannels}},
      {"pool-interrupt",
       "Does a pooling task raise the interrupt?",
       PoolInterrupt,
       {{"raised", "it does"},
        {"silent", "it writes its output, but does not",
         "a job that ends in a pool takes half a second"}}},
      {"pointer-bit-0",
       "What does bit 0 of S_POINTER do in a command list?",
       PointerBit0,
       {{"blank", "the job writes nothing"}, {"no-effect", "nothing"}},
       {&cna::kPointer},
       true},
  };
}

}  // namespace rocket::selftest::rk3576
