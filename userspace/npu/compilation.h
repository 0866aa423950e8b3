// SPDX-License-Identifier: MIT
// What the passes hand on to one another while they turn a Graph into a Program.
#pragma once

#include <map>

#include "userspace/npu/schedule.h"
#include "userspace/passes/calibration/quantise.h"

namespace rocket::npu {

// Its members point at one another, so it is neither copied nor moved. They stand in the order in
// which the passes fill them.
struct Compilation {
  Graph graph;
  CompileOptions options;

  const Samples* samples = nullptr;
  Progress progress;
  std::vector<std::string> report;  // Calibration says here how well its result agrees.

  // The Program's placements describe these operators, which later passes merge in `graph`.
  std::vector<Operator> numbered = graph.operators;
  std::vector<bool> decisive;  // See DecisiveTensors().
  std::vector<bool> exact;     // See Tabulate().
  Partition partition;
  std::vector<Event> events;

  Program program;
  std::optional<MemoryPlanner> memory;
  std::map<const Node*, BufferRef> scratch;
  std::map<const Node*, FormSet> forms;
};

}  // namespace rocket::npu
