// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/frontends/builder.h"

namespace rocket::tflite {

// A sparse tensor is a tree with a level for each axis, and one more for each axis that is cut into
// blocks. A level has either every index, or a list of them for each node above, as CSR has.
struct SparseLayout {
  struct Level {
    bool dense;
    int dense_size;
    std::vector<int> starts, indices;
  };

  std::vector<int> order, blocked_axes;
  std::vector<Level> levels;
};

// Returns the data of the dense tensor. The work is counted against the Builder's allowance.
Bytes Densified(const Tensor& sparse, const SparseLayout& sparsity, Builder& builder);

}  // namespace rocket::tflite
