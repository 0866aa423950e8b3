// SPDX-License-Identifier: MIT
// The families of cases. Each Add function appends one.
#pragma once

#include "selftests/tuned.h"
#include "userspace/ir/graph.h"

namespace rocket::selftest {

// Adds a case whose name starts with the core's. `run` is given the core.
inline void AddCase(Cases& cases, int core, const std::string& name, const char* description,
                    const std::function<void(Context&, int)>& run) {
  cases.push_back({fmt::format("core{}.{}", core, name), description,
                   [=](Context& context) { run(context, core); }});
}

void AddSweep(Cases& cases, int core, const std::vector<int>& channel_counts);
void AddLayers(Cases& cases, int core);
void AddOperators(Cases& cases, int core);
void AddTransformers(Cases& cases, int core);
void AddHalves(Cases& cases, int core, const hw::Chip& chip);
// Returns the networks of those cases.
std::vector<Graph> HalfGraphs();
void AddAllCores(Cases& cases);
// The plain Program of `graph` must read padding channels that no task writes.
void AddZeroInit(Cases& cases, int core, const Graph& graph);

// The cases that name a chip's registers. They are in selftests/<chip>/.
struct ChipSuites {
  std::span<const TunedCase> tuned;
  // Adds the cases that show a hazard with its fix and without.
  void (*add_findings)(Cases& cases, int core);
  // Adds the cases that hang the core on purpose.
  void (*add_recovery)(Cases& cases, int core);
  // Returns the driver's cases that depend on what command words mean.
  Cases (*word_cases)();
  // Returns a case for each probe that matches `pattern`. A probe that may need a reboot is left
  // out, unless `pattern` names it in full or `risky_too` is set.
  Cases (*probe_cases)(int core, const std::string& pattern, bool risky_too);
};

ChipSuites SuitesFor(const hw::Chip& chip);

}  // namespace rocket::selftest
