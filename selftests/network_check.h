// SPDX-License-Identifier: MIT
// Runs a generated network on one core, and scores its output.
#pragma once

#include "selftests/harness.h"
#include "userspace/npu/options.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::selftest {

// Returns the sweep's layer, a 1x1 convolution of 64 inputs on 8x8 pixels, in asymmetric uint8.
Graph SweepLayer(int channels, int output_zero_point);

// Compiles for the chip and the driver under test, whatever the environment asks for.
Program CompileFor(const Context& context, const Graph& graph, CompileOptions options = {});

// Runs the program on noise in poisoned memory, and notes each layer's score. Checks that every
// operator ran on `core`, by its interrupts, and that no channel's reference is too uniform to show
// a fault.
std::vector<LayerScore> ScoreOnCore(Context& context, const Graph& graph, const Program& program,
                                    int core);

// Returns the first output for one input of noise.
Bytes RunOnce(Device& device, const Graph& graph, const Program& program, int core);

// Checks that every channel of every layer is within 1.
void CheckScores(Context& context, const std::vector<LayerScore>& layers);

// Does both for the graph, compiled with these options.
void CheckOnCore(Context& context, const Graph& graph, const CompileOptions& options, int core);

}  // namespace rocket::selftest
