// SPDX-License-Identifier: MIT
#pragma once

#include "tools/cli/commands.h"

namespace rocket::cli {

// Models the tokens a second of the language model in a GGUF file.
int BenchTokens(const Options& options, ByteView file);

}  // namespace rocket::cli
