// SPDX-License-Identifier: MIT
// The RK3576's own cases. ChipSuites says what each family is for.
#pragma once

#include "selftests/suites.h"

namespace rocket::selftest::rk3576 {

void AddTuned(Cases& cases, int core);
void AddFindings(Cases& cases, int core);
inline void AddForms(Cases& cases, int core) {
  AddTuned(cases, core);
  AddFindings(cases, core);
}
void AddRecovery(Cases& cases, int core);
Cases WordCases();

}  // namespace rocket::selftest::rk3576
