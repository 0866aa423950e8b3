// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/form.h"
#include "userspace/program/task_fields.h"

namespace rocket::rk3576 {

// Returns the Forms that one task shows by itself, which leaves out those of a chain.
FormSet FormsOfTask(const Program& program, const TaskFields& task);

}  // namespace rocket::rk3576
