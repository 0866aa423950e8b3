// SPDX-License-Identifier: MIT
// The RK3576's own cases. ChipSuites says what each family is for.
#pragma once

#include "selftests/suites.h"
#include "userspace/lab/evidence/patch.h"
#include "userspace/npu/rk3576/decoder.h"

namespace rocket::selftest::rk3576 {

using namespace rocket::rk3576;  // NOLINT(google-build-using-namespace)

std::span<const TunedCase> TunedCases();
void AddFindings(Cases& cases, int core);
void AddRecovery(Cases& cases, int core);
Cases WordCases();

}  // namespace rocket::selftest::rk3576
