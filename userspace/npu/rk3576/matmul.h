// SPDX-License-Identifier: MIT
// The command words of a matrix product.
#pragma once

#include "userspace/program/program.h"

namespace rocket::npu {

// Open stacks map this much past a product's input and its sums. Nobody knows whether they must.
inline constexpr int64_t kMatmulOverrun = 4096;

struct MatmulAddresses {
  BufferRef left;
  BufferRef right;
  BufferRef sums;
  BufferRef table;
};

// What `table` holds: coefficients that are fetched, and have no effect. Empty for fp16.
Bytes ProductTable(const MatmulLayout& layout);

// The driver starts each by itself, as on the boards that have run them. Those with int4 weights
// take hw::rk3576::LongEnding().
NpuStep MatmulTasks(const MatmulLayout& layout, const MatmulAddresses& at);

}  // namespace rocket::npu
