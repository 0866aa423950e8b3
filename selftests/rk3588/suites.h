// SPDX-License-Identifier: MIT
// The RK3588's own cases. ChipSuites says what each family is for.
#pragma once

#include "selftests/suites.h"
#include "userspace/lab/evidence/patch.h"
#include "userspace/npu/rk3588/decoder.h"

namespace rocket::selftest::rk3588 {

using namespace rocket::rk3588;  // NOLINT(google-build-using-namespace)

std::span<const TunedCase> TunedCases();
void AddFindings(Cases& cases, int core);
void AddRecovery(Cases& cases, int core);
Cases WordCases();
Cases ProbeCases(int core, const std::string& pattern, bool risky_too);

}  // namespace rocket::selftest::rk3588
