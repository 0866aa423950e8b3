// SPDX-License-Identifier: MIT
// Checks a Program without running it. It shares no code with the sim or the compiler's passes.
#pragma once

#include <string>
#include <vector>

#include "userspace/program/decoder.h"

namespace rocket {

// Looks for accesses outside a buffer, reads of bytes that nothing has written, registers that are
// left to an earlier job, passes that stray from their scratch memory, and the chip's hazards.
// After 100 findings it adds only the graver kinds, up to a few hundred in all.
std::vector<Finding> Examine(const Program& program, DecoderLookup decoders);

// Checks a Program from our own compiler. Any finding but the hazard `intended` is an Error.
void Verify(const Program& program, DecoderLookup decoders, int intended = -1);

// Checks a Program from another compiler. Only an access out of bounds is an Error, and the other
// findings are returned as warnings.
std::vector<std::string> VerifyForeign(const Program& program, DecoderLookup decoders);

}  // namespace rocket
