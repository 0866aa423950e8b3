// SPDX-License-Identifier: MIT
// Reads a vendor case, which is a program from Rockchip's compiler that has been decoded into JSON.
#pragma once

#include "userspace/base/json.h"
#include "userspace/program/program.h"

namespace rocket::evidence {

inline bool IsVendorCase(const Json& file) { return file.contains("task_info"); }

int TensorIndex(const Json& file, const Json& name);
std::vector<size_t> TasksOfPlan(const Json& file, const std::string& plan);

// The result has a buffer for each tensor. The graph's inputs count as written.
Program VendorProgram(const Json& file, const std::string& plan);

}  // namespace rocket::evidence
