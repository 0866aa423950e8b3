// SPDX-License-Identifier: MIT
// Experiments that settle what is not known of a board. docs/probes.md describes each.
#pragma once

#include <string>
#include <vector>

#include "selftests/rk3576/probes/bench.h"

namespace rocket::selftest::rk3576 {

struct Hypothesis {
  const char* name;
  const char* meaning;
  const char* breaks = nullptr;  // What would then go wrong in this stack.
};

struct Probe {
  const char* name;
  const char* question;
  // Returns the hypothesis that held, or nothing.
  std::function<std::string(Bench&)> run;
  std::vector<Hypothesis> hypotheses;    // The first is what the sim assumes.
  std::vector<const hw::Field*> fields;  // The probe settles the meaning of these fields.
  bool may_need_reboot = false;
};

using Probes = std::vector<Probe>;

Probes ArithmeticProbes();
Probes WriterProbes();
Probes FetchProbes();
Probes HalfProbes();
Probes DpuOnlyProbes();

// Returns every probe, with the risky ones last.
Probes AllProbes();

// Returns a case for each probe that matches `pattern`. One that may need a reboot must be named in
// full.
Cases ProbeCases(int core, const std::string& pattern, bool risky_too = false);

}  // namespace rocket::selftest::rk3576
