// SPDX-License-Identifier: MIT
// Checks a Program without running it. It shares no code with the sim or the compiler's passes.
#pragma once

#include <string>
#include <vector>

#include "userspace/program/program.h"

namespace rocket {

struct Finding {
  // What is suspect is only inferred to go wrong. A saved Program that has it still runs.
  enum class Kind { kOutOfBounds, kUnwritten, kUnknown, kHazard, kMisrouted, kSuspect };

  Kind kind;
  int hazard;           // Its number in docs/hazards.md; 0 for the other kinds.
  std::string message;  // Names the task, register and field.
};

// Accesses outside a buffer, reads of unwritten bytes, registers left to an earlier job, an
// overdrawn convolution buffer, the other known hazards, and passes that leave their scratch. After
// 100, only the graver kinds are added, and a few hundred at most.
std::vector<Finding> Examine(const Program& program);

// For our own compiler's program: any finding but the hazard `intended` is an Error.
void Verify(const Program& program, int intended = -1);

// For another compiler's: only an access out of bounds is an Error. Returns the rest as warnings.
std::vector<std::string> VerifyForeign(const Program& program);

}  // namespace rocket
