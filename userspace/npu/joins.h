// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/decoder.h"

namespace rocket::npu {

// Two cores that split a layer wait for each other after it. This takes out each such join where
// neither core goes on to touch what the other has, as when a 1x1 layer keeps to its core's rows.
//
// Then it has one core do both halves wherever the remaining joins cost more than the split saves.
void RemoveJoins(Program& program, const TaskDecoder& decoder);

}  // namespace rocket::npu
