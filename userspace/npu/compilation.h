// SPDX-License-Identifier: MIT
// The passes that turn a Graph into a Program, and what they hand on to one another.
#pragma once

#include <map>
#include <set>

#include "userspace/npu/encoder.h"
#include "userspace/npu/schedule.h"
#include "userspace/passes/calibration/quantise.h"

namespace rocket::npu {

// How a node runs in a turn that two cores share.
struct Share {
  size_t turn = 0;  // The turn starts at this event.
  Cut cut = Cut::kNone;
  int core = 0;  // This one runs a node that is not cut.
};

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
  std::vector<bool> half;      // See ChooseHalves().
  Partition partition;
  std::vector<Event> events;
  std::map<const Node*, Share> shares;

  Program program;
  std::optional<MemoryPlanner> memory;
  std::map<const Node*, BufferRef> scratch;
  std::set<size_t> turns;  // The turns of two cores start at these steps of the Program.
};

// Decides where each operator runs, and lowers those that go to the NPU. It fills the partition,
// and the Program's placements.
void PartitionGraph(Compilation& compilation);
// Does the same for a graph of one convolution or pool, with the tiles and strides of `plan`.
void PartitionAsPlanned(Compilation& compilation, const LayerPlan& plan);

// Leaves the transposes between planes and pixels to the steps that pack and unpack, where it can.
void FuseTransposes(Compilation& compilation);

// With Cores::kLayers, chooses the nodes that two cores share, and how.
void ShareCores(Compilation& compilation);

// Starts the Program, and gives memory to each cube and to each node's scratch.
void Allocate(Compilation& compilation);

// Has each node emit its tasks, encodes them, and puts them and the host's steps into the Program.
void Assemble(Compilation& compilation, Encoder& encoder);

}  // namespace rocket::npu
