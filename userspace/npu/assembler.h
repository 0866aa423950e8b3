// SPDX-License-Identifier: MIT
// The last steps from a scheduled Partition to a Program.
#pragma once

#include "userspace/npu/compilation.h"
#include "userspace/npu/encoder.h"

namespace rocket::npu {

// Starts the Program, and gives each cube its memory.
void Allocate(Compilation& compilation);

// Has each node emit its tasks, encodes them, and puts them and the host's steps into the Program.
void Assemble(Compilation& compilation, Encoder& encoder);

}  // namespace rocket::npu
