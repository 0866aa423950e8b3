// SPDX-License-Identifier: MIT
#include "selftests/rk3576/probes/probe.h"

#include <algorithm>

namespace rocket::selftest::rk3576 {
namespace {

void Run(const Probe& probe, Context& context, int core) {
  Bench bench(context, core);
  const std::string answer = probe.run(bench);
  const auto held = std::find_if(probe.hypotheses.begin(), probe.hypotheses.end(),
                                 [&](const Hypothesis& one) { return one.name == answer; });
  if (held == probe.hypotheses.end()) return context.Check(false, "no hypothesis held");
  context.Conclude(answer);
  context.Note(fmt::format("held: {}={}{}: {}", probe.name, answer,
                           held == probe.hypotheses.begin() ? ", as assumed" : ", NOT as assumed",
                           held->meaning));
  if (held->breaks != nullptr) context.Check(false, "so {}", held->breaks);
}

}  // namespace

Probes AllProbes() {
  Probes all;
  for (const auto family :
       {ArithmeticProbes, FetchProbes, HalfProbes, WriterProbes, DpuOnlyProbes}) {
    for (Probe& probe : family()) all.push_back(std::move(probe));
  }
  std::stable_partition(all.begin(), all.end(),
                        [](const Probe& probe) { return !probe.may_need_reboot; });
  return all;
}

Cases ProbeCases(int core, const std::string& pattern, bool risky_too) {
  Cases cases;
  for (const Probe& probe : AllProbes()) {
    const std::string name = fmt::format("probe.{}", probe.name);
    if (probe.may_need_reboot && !risky_too && pattern != name && pattern != probe.name) continue;
    cases.push_back(
        {name,
         fmt::format("{}{}", probe.question,
                     probe.may_need_reboot ? " May need a reboot; runs only by name." : ""),
         [=](Context& context) { Run(probe, context, core); }, true});
  }
  return Matching(cases, pattern);
}

}  // namespace rocket::selftest::rk3576
