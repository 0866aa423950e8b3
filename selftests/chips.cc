// SPDX-License-Identifier: MIT
// The list of the chips that have cases of their own.
#include "selftests/rk3576/probes/probe.h"
#include "selftests/rk3576/suites.h"
#include "userspace/base/error.h"
#include "userspace/hw/rk3576/chip.h"

namespace rocket::selftest {

ChipSuites SuitesFor(const hw::Chip& chip) {
  if (&chip == &hw::rk3576::kChip) {
    return {rk3576::AddTuned, rk3576::AddFindings, rk3576::AddRecovery, rk3576::WordCases,
            rk3576::ProbeCases};
  }
  Fail(ErrorKind::kUnsupported, "there are no cases for the {}", chip.name);
}

}  // namespace rocket::selftest
