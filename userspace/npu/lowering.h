// SPDX-License-Identifier: MIT
// How each kind of operator is made of what the NPU can do.
#pragma once

#include <string>

#include "userspace/npu/partition.h"

namespace rocket::npu {

enum class Role {
  kNone,     // It has no NPU form.
  kLayer,    // Worth a submit by itself.
  kElement,  // Cheap on the CPU too.
  kLayout,   // It only rearranges, and may need no task.
};

// By its kind and its tensors' types and shapes. Route() may still decline it.
Role RoleOf(const Graph& graph, const Operator& op);

// Appends the nodes for an operator that has a role, and says how they do it. If `exact`, a Lookup
// gives its table's very bytes. Throws Declined, perhaps after some nodes.
std::string Route(const Graph& graph, const Operator& op, const CompileOptions& options, bool exact,
                  Work& work);

}  // namespace rocket::npu
