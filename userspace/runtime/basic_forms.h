// SPDX-License-Identifier: MIT
// Most tasks of a real network have several Forms at once, so a failure would not show which is at
// fault. The Forms that the others build on are therefore tried first, one at a time.
#pragma once

#include <vector>

#include "userspace/ir/graph.h"
#include "userspace/npu/options.h"

namespace rocket {

// A tiny network that has `form`, and otherwise only the Forms of the ones before it.
struct BasicForm {
  Form form;
  Graph graph;
  CompileOptions options;
};

std::vector<BasicForm> BasicForms(const hw::Chip& chip);

}  // namespace rocket
