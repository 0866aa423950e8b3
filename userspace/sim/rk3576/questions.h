// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/sim/common/assumptions.h"

namespace rocket::sim::rk3576 {

// Returns what nobody knows of the RK3576. Each question has a probe of the same name in
// rocket-test, and docs/probes.md explains the answers.
std::span<const Question> Questions();

}  // namespace rocket::sim::rk3576
