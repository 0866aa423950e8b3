// SPDX-License-Identifier: MIT
// Why a field of ours may differ from another generator's. A rule names its fields, and checks
// that the two values mean the same.
#pragma once

#include <span>
#include <vector>

#include "userspace/lab/evidence/verdict.h"

namespace rocket::evidence::rk3576 {

std::span<const Rule> Rules();

// This rule explains a difference in the packed weights, so it names no field.
const Rule& WeightSplitRule();

// Returns null if no rule explains why `field` differs.
const Rule* RuleFor(const hw::Field& field, const Pair& pair);

}  // namespace rocket::evidence::rk3576
