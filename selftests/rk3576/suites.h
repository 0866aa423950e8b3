// SPDX-License-Identifier: MIT
// The RK3576's own cases. ChipSuites says what each family is for.
#pragma once

#include "selftests/suites.h"
#include "userspace/lab/rk3576/patch.h"

namespace rocket::selftest::rk3576 {

using namespace rocket::rk3576;  // NOLINT(google-build-using-namespace)

// Returns the network of each case that AddTuned() adds.
std::vector<Graph> TunedGraphs();
void AddTuned(Cases& cases, int core);
void AddFindings(Cases& cases, int core);
void AddRecovery(Cases& cases, int core);
Cases WordCases();

}  // namespace rocket::selftest::rk3576
