// SPDX-License-Identifier: MIT
// The DPU can send each result through a lookup table, and interpolates between its entries. In
// int8, the compiler scales each input so that it lands on an entry, which makes the table exact.
#pragma once

#include <functional>

#include "userspace/ir/graph.h"
#include "userspace/ir/ops/lowered.h"

namespace rocket::npu {

// Entries run from -kLastEntry to kLastEntry, and entry `i` is the result for `i * kTableStep`.
inline constexpr int kLastEntry = 512;
inline constexpr int kTableStep = 32;

// An entry is this many times the output's steps.
inline constexpr int kEntryScale = 128;

using TableFunction = std::function<int(int index)>;

// Returns the table whose index is the input's distance from its zero point.
TableFunction EntriesOf(const Lookup& lookup, const Tensor& input, const Tensor& output);
// The table must have a knot for each entry.
TableFunction EntriesOf(const PiecewiseLinear& table);

}  // namespace rocket::npu
