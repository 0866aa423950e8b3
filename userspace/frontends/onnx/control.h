// SPDX-License-Identifier: MIT
// What the operators that hold graphs share.
#pragma once

#include "userspace/frontends/onnx/composer.h"

namespace rocket::onnx {

using Values = std::vector<Value>;
// Appends operators that compute some values from others. It may be called several times.
using GraphFunction = std::function<Values(const Values&)>;

// Returns an attribute, and fails unless it is a graph of operators that are implemented.
const Body& GraphAttribute(Call& call, const char* name);
// Returns what the node's graphs read from outside, which comes after its `own` inputs.
Values Captures(Call& call, size_t own);
// Imports a graph. The `arguments` are its inputs, and then the node's Captures().
Values ImportGraphAttribute(Call& call, const char* name, const Values& arguments);

// Makes a subgraph of `function`, whose inputs are the variables among the `arguments`. Returns
// null if it cannot be one, as when its sizes depend on those variables.
Subgraph TrySubgraph(Call& call, Values arguments, const GraphFunction& function);
std::vector<TensorId> VariablesOf(const Values& values);
// Appends an operator whose outputs are in ONNX's order.
Values AppendWithSubgraphs(Call& call, const Operator::Kind& kind, std::vector<TensorId> inputs,
                           std::vector<Tensor> outputs);

// Runs `step` for each index along the first axis of the `sequences`. It takes the states, an entry
// of each sequence and the `outer` values, and gives the next states and any rows. This returns the
// last states, and each kind of row stacked along a new first axis.
Values Scanned(Call& call, const Values& states, const Values& sequences, const Values& outer,
               const GraphFunction& step);

}  // namespace rocket::onnx
