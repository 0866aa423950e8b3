// SPDX-License-Identifier: MIT
// The operator that runs a graph again and again.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

// A loop fails after this many iterations, those of the loops within it included. It also fails
// once their work together passes kMaxOperatorWork.
inline constexpr int kMaxIterations = 1'000'000;

// The inputs are the most iterations as an int64, whether to start, the first states, and whatever
// else the body reads. The body takes the iteration's number in place of the first.
//
// The body gives whether to go on, the next states, and any number of rows. The outputs are the
// count of iterations, the last states, and each kind of row stacked along a new first axis.
struct Loop {
  Subgraph body;
  int states;
  int iterations;  // If there are rows, the loop must run exactly so often.

  static constexpr const char* kSavedName = "loop";
  static void Attributes(auto& self, auto f) {
    f("body", self.body), f("states", self.states), f("iterations", self.iterations);
  }
  OpTraits Traits() const;
  std::vector<Subgraph> Subgraphs() const { return {body}; }
  // If the count of iterations is open, this counts those of one.
  int64_t MultiplyAccumulates(const OpTensors& op) const;
  void Check(const OpTensors& op) const;

  std::vector<Bytes> Run(const OpData& op, Evaluator evaluate) const;
  std::vector<Bytes> Evaluate(const OpData& op) const;
};

using LoopOps = OpList<Loop>;

}  // namespace rocket
