// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/api/ggml/ggml_abi.h"
#include "userspace/base/text.h"

namespace rocket::ggml {

// The copy of ggml that has loaded us. We link none, and take its functions from the process.
struct Host {
  // `caller` is an address in ggml's code. It is an Error if that ggml's layouts are unknown.
  explicit Host(const void* caller);

  // Whether the node is a leaf or a view, and so has nothing to compute.
  bool IsIdle(const Tensor& tensor) const {
    return tensor.op == 0 || (tensor.op >= first_view && tensor.op <= last_view);
  }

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

}  // namespace rocket::ggml
