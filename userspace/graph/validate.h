// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/graph/graph.h"

namespace rocket {

inline constexpr size_t kMaxRank = 8;
inline constexpr size_t kMaxTensorBytes = size_t{1} << 30;
// Of all of a graph's tensors together.
inline constexpr size_t kMaxGraphBytes = size_t{1} << 32;
// Of a window's kernel, stride and dilation.
inline constexpr int kMaxWindowValue = 16384;

// Each fails, naming the cause, unless its argument is consistent. Code that takes a Graph may
// assume that it has passed.
void Validate(const Graph& graph);
void Validate(const Tensor& tensor);
void Validate(const WindowAxis& axis);

}  // namespace rocket
