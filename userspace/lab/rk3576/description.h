// SPDX-License-Identifier: MIT
// Reads the parts of an operator that vendor cases and job folders describe in the same way.
#pragma once

#include "userspace/base/json.h"
#include "userspace/ir/graph.h"

namespace rocket::evidence::rk3576 {

// Reads an operator's "kernel", "stride", "pad" and, if it has one, "dilation".
Window WindowOf(const Json& op);

// Returns an int8 feature map that has been validated.
Tensor FeatureMap(const char* name, const Json& channels, const Json& height, const Json& width,
                  const Json& scale, const Json& zero_point);

[[noreturn]] void Unsupported(const std::string& what);

}  // namespace rocket::evidence::rk3576
