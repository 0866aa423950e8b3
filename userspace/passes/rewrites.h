// SPDX-License-Identifier: MIT
// Passes that study a graph, or merge operators into their readers without changing any result.
// Tensors keep their ids, so an operator that remains is known by its output.
#pragma once

#include <vector>

#include "userspace/ir/graph.h"

namespace rocket {

// Turns whatever is computed from one eight-bit tensor alone, such as x * sigmoid(x), into a Lookup
// of that tensor. It returns, for each tensor, whether its values must be exact, as they must where
// another table takes them for granted.
std::vector<bool> Tabulate(Graph& graph);

// Turns a Pad into the padding of the convolution or pool that reads it.
void FoldPadding(Graph& graph);

// Tells whether the table leaves the NPU's int8 values as they are.
bool ChangesNothing(const Lookup& lookup, const Tensor& input, const Tensor& output);

// Returns the result of an elementwise operator of one input, for each input byte.
Bytes TableOf(const Operator::Kind& kind, const Tensor& input, const Tensor& output);

// Tells for each tensor whether its values are compared or cut to integers, with nothing but
// elementwise arithmetic and moves on the way. The last bit of such a value can change the result.
std::vector<bool> DecisiveTensors(const Graph& graph);

}  // namespace rocket
