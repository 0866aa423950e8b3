// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/decoder.h"

namespace rocket::npu {

// A task that needs more than its core's part of the convolution buffer keeps its whole job from
// running beside another. This gives each run of other tasks a submit of its own, where that is
// worth the hand-overs.
void SeparateOverlapping(Program& program, const TaskDecoder& decoder);

}  // namespace rocket::npu
