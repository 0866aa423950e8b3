// SPDX-License-Identifier: MIT
// What vendor cases and job folders describe alike.
#pragma once

#include "userspace/base/json.h"
#include "userspace/ir/graph.h"

namespace rocket::evidence {

// From an operator's "kernel", "stride", "pad" and, if it has one, "dilation".
Window WindowOf(const Json& op);

// A validated int8 feature map.
Tensor FeatureMap(const char* name, const Json& channels, const Json& height, const Json& width,
                  const Json& scale, const Json& zero_point);

[[noreturn]] void Unsupported(const std::string& what);

}  // namespace rocket::evidence
