// SPDX-License-Identifier: MIT
// A program from Rockchip's compiler, decoded into JSON.
#pragma once

#include "userspace/base/json.h"
#include "userspace/lab/evidence/case.h"

namespace rocket::evidence {

inline bool IsVendorCase(const Json& file) { return file.contains("task_info"); }

// With a buffer for each tensor. The graph's inputs count as written.
Program VendorProgram(const Json& file, const std::string& plan);

// Of the plan for core 0. `file` must outlive it.
Case VendorCase(const Json& file);

}  // namespace rocket::evidence
