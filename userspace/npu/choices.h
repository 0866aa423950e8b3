// SPDX-License-Identifier: MIT
// The options that a user can choose, spelled as on the command line. A Program keeps those that it
// was compiled with, so that asking a compiled one for others is an error and not ignored.
#pragma once

#include <string>
#include <vector>

#include "userspace/npu/options.h"
#include "userspace/program/program.h"

namespace rocket {

// Each is like "--plain" or "--cores frames". Saved Programs hold them, so no spelling may change.
using Choices = std::vector<std::string>;

// Returns all the choices that hold for `options`, the defaults too.
Choices ChoicesOf(const CompileOptions& options);
// Returns `options`, with the choices that ChoicesOf() has listed.
CompileOptions WithChoices(CompileOptions options, const Choices& choices);

// Returns `options`, less the Forms that the environment turns off.
CompileOptions WithEnvironment(CompileOptions options);

// Each fails unless `program` was compiled as asked.
void RequireChoices(const Program& program, const Choices& asked);
void RequireEnvironment(const Program& program);

}  // namespace rocket
