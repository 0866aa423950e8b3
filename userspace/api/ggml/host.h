// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "userspace/api/ggml/ggml_abi.h"

namespace rocket::ggml {

// The copy of ggml that has loaded us. We link none, and take its functions from the process.
struct Host {
  // `caller` is an address in ggml's code. It is an Error if that ggml's layouts are unknown.
  explicit Host(const void* caller);

  Abi abi;
  // The operators' numbers differ between releases.
  int product, product_of_experts, first_view, last_view;

  const TypeTraits* (*traits_of)(int type);
  size_t (*quantise)(int type, const float* from, void* to, int64_t start, int64_t rows,
                     int64_t length, const float* importance);
  int (*node_count)(void* graph);
  Tensor* (*node)(void* graph, int index);
  bool (*is_host)(void* type);
  void* make_buffer;  // Its type depends on the ABI.
};

// Prints a line on standard error. ggml's own log would hide it, unless the user asks for details.
void Tell(const std::string& message);

}  // namespace rocket::ggml
