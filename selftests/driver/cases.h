// SPDX-License-Identifier: MIT
// The cases that make their own ioctls. They need a node of this project's driver.
#pragma once

#include "selftests/harness.h"

namespace rocket::selftest {

Cases IoctlErrorCases();
Cases ExtensionErrorCases();
Cases JobCases();
Cases MesaCases();
Cases WordCases();
Cases BufferCases();
Cases SyncCases();
Cases FaultCases();
Cases SharingCases();

// Returns all of those, and the chip's own. The ones that hang or fault a core come last.
Cases DriverCases(const hw::Chip& chip);

}  // namespace rocket::selftest
