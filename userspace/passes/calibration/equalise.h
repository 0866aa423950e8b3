// SPDX-License-Identifier: MIT
// Evens out the ranges of a tensor's channels, which have to share one scale.
#pragma once

#include <span>
#include <vector>

#include "userspace/passes/calibration/observe.h"

namespace rocket::calibration {

// Tensors between convolutions whose channels can all be multiplied by the same factors.
struct ChannelSet {
  std::vector<TensorId> tensors;
  std::vector<double> factors;
  // ReLU6 clamps the enlarged channels of these sooner. That is harmless only in eight bits, whose
  // range ends there anyway.
  std::vector<TensorId> clamped;
};

// Finds the sets, with factors that bring their small channels nearer to their large ones.
std::vector<ChannelSet> FindChannelSets(const Graph& graph, const std::vector<Observed>& seen);

// Multiplies the channels up in the convolutions that write them, and down again in those that read
// them. Tensors keep their ids.
Graph Equalised(Graph graph, std::span<const ChannelSet> sets);

}  // namespace rocket::calibration
