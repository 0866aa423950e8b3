// SPDX-License-Identifier: MIT
// Lets tests and probes change tasks that are already encoded, to see what the hardware then does.
#pragma once

#include "userspace/program/task_fields.h"

namespace rocket {

// Each of these changes every task that writes the field.
void PatchField(Program& program, const hw::Field& field, int64_t value);
void PatchField(Program& program, std::initializer_list<const hw::Field*> fields, int64_t value);
// This one replaces the whole register that holds `field`.
void PatchRegister(Program& program, const hw::Field& field, uint32_t value);
void MoveAddress(Program& program, const hw::Field& field, int64_t bytes);

// Moves every convolution from the first window of the convolution buffer to the second.
void MoveToSecondWindow(Program& program);

// Returns the constants from where `field` points, in the first task that gives it an address.
ByteSpan ConstantsToPatch(Program& program, const hw::Field& field);

// Returns the tasks of the first job.
std::vector<Task>& TasksOf(Program& program);

}  // namespace rocket
