// SPDX-License-Identifier: MIT
// Compares our compiler with another generator, on that generator's own operators.
#pragma once

#include <string>
#include <vector>

#include "userspace/lab/evidence/verdict.h"
#include "userspace/lab/rk3576/case.h"

namespace rocket::evidence::rk3576 {

// Compiles each part with the other generator's tiling and forms, and compares every field. It then
// compiles the part again with that generator's multiplier and shifts as well, and compares weights
// and coefficients.
std::vector<PartComparison> Compare(const Case& theirs);

// Loads a vendor case or a job folder, and compares it.
std::vector<PartComparison> CompareCase(const std::string& path);

// This rule explains a difference in the packed weights, so it names no field.
const Rule& WeightSplitRule();

// Returns null if no rule explains why `field` differs.
const Rule* RuleFor(const hw::Field& field, const Pair& pair);

}  // namespace rocket::evidence::rk3576
