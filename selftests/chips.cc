// SPDX-License-Identifier: MIT
// The list of the chips' own cases.
#include "selftests/rk3576/probes/probe.h"
#include "selftests/rk3576/suites.h"
#include "selftests/rk3588/suites.h"

namespace rocket::selftest {

ChipSuites SuitesFor(const hw::Chip& chip) {
  if (&chip == &hw::rk3588::kChip) {
    return {rk3588::TunedCases(), rk3588::AddFindings, rk3588::AddRecovery, rk3588::WordCases,
            rk3588::ProbeCases};
  }
  return {rk3576::TunedCases(), rk3576::AddFindings, rk3576::AddRecovery, rk3576::WordCases,
          rk3576::ProbeCases};
}

}  // namespace rocket::selftest
