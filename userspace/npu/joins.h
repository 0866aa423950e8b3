// SPDX-License-Identifier: MIT
#pragma once

#include <set>

#include "userspace/program/decoder.h"

namespace rocket::npu {

// Each node that two cores share comes as a pair of jobs, of which one may be empty. This makes one
// pair of those from each step in `turns` on, so that the cores join only between turns. A join
// stays wherever the encoded tasks show that one core would touch what the other writes.
void RemoveJoins(Program& program, const std::set<size_t>& turns, const TaskDecoder& decoder);

}  // namespace rocket::npu
