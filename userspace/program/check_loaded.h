// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/program.h"

namespace rocket {

// For a Program from a file: fails unless a Session can run it without leaving its own memory, and
// the verifier finds nothing.
// It sets a foreign Program's warnings.
void CheckLoaded(Program& program);

}  // namespace rocket
