// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/hw/field.h"
#include "userspace/program/program.h"

namespace rocket {

// Overwrites `field` in every task that writes it, to try a value that the compiler does not emit.
void PatchField(Program& program, const hw::Field& field, int64_t value);

}  // namespace rocket
