// SPDX-License-Identifier: MIT
// The one place that leads from a chip to the code that knows its registers.
#pragma once

#include <memory>

#include "userspace/npu/target.h"
#include "userspace/program/decoder.h"

namespace rocket {
namespace npu {
class Encoder;
}

// Returns a new encoder for one Program.
std::unique_ptr<npu::Encoder> EncoderFor(const Target& target);

const TaskDecoder& DecoderFor(const hw::Chip& chip);

// Returns the Forms that one task of `program` shows by itself, which leaves out those of a chain.
FormSet FormsOfTask(const Program& program, const TaskFields& task);

}  // namespace rocket
