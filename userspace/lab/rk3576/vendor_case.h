// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/lab/evidence/vendor_program.h"
#include "userspace/lab/rk3576/case.h"

namespace rocket::evidence::rk3576 {

// Makes a Case of the vendor's plan for core 0. `file` must outlive it.
Case VendorCase(const Json& file);

}  // namespace rocket::evidence::rk3576
