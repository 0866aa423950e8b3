// SPDX-License-Identifier: MIT
// Each function appends one family of cases.
#pragma once

#include "selftests/harness.h"

namespace rocket::selftest {

void AddSweep(Cases& cases, int core, const std::vector<int>& channel_counts);
void AddLayers(Cases& cases, int core);
void AddOperators(Cases& cases, int core);
void AddTransformers(Cases& cases, int core);
void AddTuned(Cases& cases, int core);
void AddBothCores(Cases& cases);
void AddFindings(Cases& cases, int core);
// This one hangs the core on purpose.
void AddRecovery(Cases& cases, int core);

}  // namespace rocket::selftest
