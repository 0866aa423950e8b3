// SPDX-License-Identifier: MIT
// Reads command words in the forms in which people save them.
#pragma once

#include <vector>

#include "userspace/base/json.h"
#include "userspace/program/program.h"

namespace rocket::evidence {

// The file is little-endian binary, or text with 16 hexadecimal digits to a word. In text, "0x",
// "_" and "," are allowed, as are labels that end in ":" and comments from "#".
std::vector<uint64_t> ParseWords(ByteView file);

// Reads a JSON list of such text words.
std::vector<uint64_t> WordsOf(const hw::Chip& chip, const Json& list);

// A task ends with the words that enable its blocks. Fails if no word writes a known register.
NpuStep SplitIntoTasks(const hw::Chip& chip, const std::vector<uint64_t>& words);

}  // namespace rocket::evidence
