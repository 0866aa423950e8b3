// SPDX-License-Identifier: MIT
// A Program as a file. docs/formats.md describes it.
#pragma once

#include "userspace/program/decoder.h"

namespace rocket {

bool IsSavedProgram(ByteView file);

Bytes EncodeProgram(const Program& program);

// The result has passed CheckLoaded(). Its constants are views of `file`.
// A caller that knows the file to be `intact` saves the time of its checksum.
Program DecodeProgram(const SharedBytes& file, DecoderLookup decoders, bool intact = false);

// Makes the checksum fit the rest, so that tests and fuzzers get past it.
void SealProgram(ByteSpan file);

}  // namespace rocket
