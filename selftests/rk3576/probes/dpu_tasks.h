// SPDX-License-Identifier: MIT
// Tasks that use the DPU without a convolution.
#pragma once

#include "selftests/probes/bench.h"

namespace rocket::selftest {

// A ramp whose one task gives (first * `first_gain` + second * 8192) / 16384, where each operand is
// its byte plus 128. The first is the ramp's input, and the second is SecondOperand() of it.
Experiment AddOfRamps(int first_gain);
constexpr int SecondOperand(int step) { return step * 5 % 256; }

// A ramp that a table maps through `function`, loaded by the task before it.
Experiment RampThroughTable(int (*function)(int), bool chained);

}  // namespace rocket::selftest
