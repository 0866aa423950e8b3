// SPDX-License-Identifier: MIT
// Merges operators into their readers, without changing a result.
#pragma once

#include <optional>
#include <vector>

#include "userspace/ir/graph.h"

namespace rocket::npu {

struct Fusion {
  // For each of the graph's operators: what takes its place, or nothing if its readers now do its
  // work. Whatever is computed from one eight-bit tensor alone, such as x * sigmoid(x), becomes a
  // Lookup of that tensor, and a Pad becomes its reader's padding.
  std::vector<std::optional<Operator>> operators;
  // For each tensor: whether its values must be exact, as where some Lookup takes them for granted.
  std::vector<bool> assumed;
};

Fusion Fuse(const Graph& graph);

// Whether the cube stays as it is.
bool ChangesNothing(const Lookup& lookup, const Tensor& input, const Tensor& output);

// The results of an element-wise operator of one input, for each input byte.
Bytes TableOf(const Operator::Kind& kind, const Tensor& input, const Tensor& output);

}  // namespace rocket::npu
