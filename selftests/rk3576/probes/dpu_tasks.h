// SPDX-License-Identifier: MIT
// Tasks that use the DPU without a convolution, for the probes of them and for tests.
#pragma once

#include "selftests/rk3576/probes/bench.h"

namespace rocket::selftest::rk3576 {

inline BufferRef StartOf(const Program& program, TensorId id) { return program.cubes.at(id).start; }

// Returns a ramp whose one task gives (first * `first_gain` + second * 8192) / 16384, where each
// operand is its byte plus 128. The first is the ramp's input, and the second is SecondOperand() of
// it.
Experiment AddOfRamps(int first_gain);
constexpr int SecondOperand(int step) { return step * 5 % 256; }

// Returns a ramp that goes through a table of `function`. An earlier task loads the table.
Experiment RampThroughTable(int (*function)(int), bool chained);

}  // namespace rocket::selftest::rk3576
