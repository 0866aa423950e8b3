// SPDX-License-Identifier: MIT
// Quantises a network with a given choice of layers left in float.
#pragma once

#include "userspace/passes/calibration/encodings.h"
#include "userspace/passes/calibration/equalise.h"

namespace rocket::calibration {

// A quantised graph whose biases are not yet corrected. The float graph's tensors keep their ids.
struct Draft {
  Graph graph;
  TensorRanges ranges;
  std::vector<Observed> seen;  // These are the float values that its tensors stand for.
};

class Drafter {
 public:
  // Runs the samples. The graph must outlive it.
  Drafter(const Graph& graph, const SampleSets& samples, const Progress& progress);

  // What the samples gave in the graph as it came.
  const std::vector<Observed>& seen() const { return seen_; }

  // `in_float` is as ChooseRanges() takes it.
  Draft Make(const std::set<TensorId>& in_float) const;

 private:
  const Graph& graph_;
  std::vector<Observed> seen_;
  std::vector<ChannelSet> sets_;
  std::vector<Observed> seen_equalised_;
};

}  // namespace rocket::calibration
