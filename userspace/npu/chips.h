// SPDX-License-Identifier: MIT
// The one place that leads from a chip to the code that knows its registers.
#pragma once

#include "userspace/program/decoder.h"

namespace rocket {

// Fails if the chip has no decoder.
const TaskDecoder& DecoderFor(const hw::Chip& chip);

}  // namespace rocket
