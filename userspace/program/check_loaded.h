// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/decoder.h"

namespace rocket {

// Checks a Program that came from a file, and sets its warnings. It fails unless a Session can run
// the Program without leaving its own memory, and the verifier accepts it.
void CheckLoaded(Program& program, DecoderLookup decoders);

}  // namespace rocket
