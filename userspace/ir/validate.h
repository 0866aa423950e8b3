// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/graph.h"

namespace rocket {

inline constexpr size_t kMaxRank = 8;
// Counts of elements are ints, and this leaves room to round one up.
inline constexpr size_t kMaxTensorBytes = size_t{2047} << 20;
// Of all of a graph's tensors together.
inline constexpr size_t kMaxGraphBytes = size_t{1} << 34;
inline constexpr size_t kMaxOperators = size_t{1} << 17;
// Of one operator: its multiply-accumulates, or the elements that its windows visit.
inline constexpr double kMaxOperatorWork = 0x1p40;
inline constexpr int kMaxDetections = 1 << 16;
// Of a window's kernel, stride and dilation.
inline constexpr int kMaxWindowValue = 16384;

// Each fails, naming the cause, unless its argument is consistent. Code that takes a Graph may
// assume that it has passed.
void Validate(const Graph& graph);
void Validate(const Tensor& tensor);
// Its tensors must have passed.
void Validate(std::span<const Tensor> tensors, const Operator& op);
void Validate(const WindowAxis& axis);

}  // namespace rocket
