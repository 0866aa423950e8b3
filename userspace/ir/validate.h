// SPDX-License-Identifier: MIT
// The checks and limits that every Graph must meet.
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

inline constexpr size_t kMaxRank = 8;
// Counts of elements are ints, and this leaves room to round one up.
inline constexpr size_t kMaxTensorBytes = size_t{2047} << 20;
// This limits all of a graph's tensors together.
inline constexpr size_t kMaxGraphBytes = size_t{1} << 34;
inline constexpr size_t kMaxOperators = size_t{1} << 17;

// Each fails, naming the cause, unless its argument is consistent. Code that takes a Graph may
// assume that it has passed.
void Validate(const Graph& graph);
void Validate(const Tensor& tensor);
// The operator's tensors must already have passed. It may not read an empty tensor, or write only
// empty ones: the importers fold such operators away, so that no later stage meets one.
void Validate(std::span<const Tensor> tensors, const Operator& op);
// Runs only the checks of the operator's OpDef, which allow empty tensors.
void ValidateDefinition(std::span<const Tensor> tensors, const Operator& op);

}  // namespace rocket
