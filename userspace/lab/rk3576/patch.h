// SPDX-License-Identifier: MIT
// Changing tasks that are already encoded.
#pragma once

#include "userspace/hw/field.h"
#include "userspace/program/program.h"

namespace rocket {

void PatchField(Task& task, std::initializer_list<const hw::Field*> fields, int64_t value);
void PatchRegister(Task& task, const hw::Field& field, uint32_t value);
// For a field that has no address yet.
void PatchAddress(Task& task, const hw::Field& field, BufferRef target);

// Each of these changes every task that writes the field.
void PatchField(Program& program, const hw::Field& field, int64_t value);
void PatchField(Program& program, std::initializer_list<const hw::Field*> fields, int64_t value);
// The whole register that holds `field`.
void PatchRegister(Program& program, const hw::Field& field, uint32_t value);
void MoveAddress(Program& program, const hw::Field& field, int64_t bytes);

// Moves every convolution from the first window of the convolution buffer to the second, so that
// the program can run beside one that stays. The second has no room for the largest feature area.
void MoveToSecondWindow(Program& program);
void MoveToSecondWindow(Task& task);
// Whether the task can be moved, and the driver would run it beside another job.
bool CanOverlap(const Task& task);

// The constants from where the first task that has the address `field` points.
ByteSpan ConstantsToPatch(Program& program, const hw::Field& field);

// Of the first submit.
std::vector<Task>& TasksOf(Program& program);

}  // namespace rocket
