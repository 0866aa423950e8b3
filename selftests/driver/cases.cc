// SPDX-License-Identifier: MIT
#include "selftests/driver/cases.h"

#include <algorithm>

#include "selftests/suites.h"

namespace rocket::selftest {

Cases DriverCases(const hw::Chip& chip) {
  Cases cases;
  for (const Cases& more :
       {IoctlErrorCases(), ExtensionErrorCases(), JobCases(), MesaCases(), WordCases(),
        SuitesFor(chip).word_cases(), BufferCases(), SyncCases(), FaultCases(), SharingCases()}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  std::stable_partition(cases.begin(), cases.end(), [](const Case& one) { return !one.hangs; });
  return cases;
}

}  // namespace rocket::selftest
