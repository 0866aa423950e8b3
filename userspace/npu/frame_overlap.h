// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/decoder.h"

namespace rocket::npu {

// The driver runs a job beside another only if it holds nothing but convolutions. This gives each
// run of them a submit of its own, where that is worth the hand-overs.
void SeparateOverlapping(Program& program, const TaskDecoder& decoder);

}  // namespace rocket::npu
