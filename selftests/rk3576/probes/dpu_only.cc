// SPDX-License-Identifier: MIT
// Probes of tasks without a convolution.
#include "selftests/rk3576/probes/dpu_tasks.h"
#include "selftests/rk3576/probes/probe.h"

namespace rocket::selftest::rk3576 {
namespace {

std::string Add(Bench& bench) {
  const Experiment second_alone = AddOfRamps(0);
  bench.Control("a gain of 0 in the constant block", second_alone);
  const Trial trial = bench.Try("a gain of a half", AddOfRamps(8192));
  if (trial.passed()) return "two-operands";
  return trial.done && Within(trial.output, second_alone.expected, 1) ? "one-operand" : "";
}

std::string ChainedTableLoad(Bench& bench) {
  bench.Control("a kick for each task", RampThroughTable([](int x) { return 255 - x; }, false));
  const Trial trial = bench.Try("one kick, another table",
                                RampThroughTable([](int x) { return x * x % 251; }, true));
  return !trial.done ? "hangs" : trial.right ? "works" : "stale";
}

}  // namespace

Probes DpuOnlyProbes() {
  return {
      {"add",
       "Does the DPU add two operands, given its constant block?",
       Add,
       {{"two-operands", "it does"}, {"one-operand", "the first adds nothing"}},
       {&rdma::kSourceAddress}},
      {"chained-table-load",
       "Can a lookup table be loaded inside a chain?",
       ChainedTableLoad,
       {{"works", "it can"},
        {"hangs", "the job times out"},
        {"stale", "the next task does not see the new table"}}},
  };
}

}  // namespace rocket::selftest::rk3576
