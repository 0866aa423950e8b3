// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/lab/evidence/verdict.h"
#include "userspace/npu/rk3588/decoder.h"

namespace rocket::evidence::rk3588 {

using namespace rocket::rk3588;  // NOLINT(google-build-using-namespace)

// Has our encoder write each convolution task of another generator, from that task's shape and
// scaling alone, and compares all the fields that are no addresses.
std::vector<PartComparison> CompareConvolutions(const Program& theirs);

// Returns the reasons why a field may differ.
std::span<const Rule> Rules();

}  // namespace rocket::evidence::rk3588
