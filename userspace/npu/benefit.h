// SPDX-License-Identifier: MIT
// Says which operators the NPU could run, by their kinds and by their tensors' types and shapes.
// Lowering may still decline one.
#pragma once

#include "userspace/npu/conv_layer.h"

namespace rocket::npu {

// What an operator gains by running on the NPU.
enum class Benefit {
  kNone,     // The NPU cannot run it.
  kLayer,    // It is worth a submit by itself.
  kElement,  // It is cheap on the CPU too, so it is worth running only beside a layer.
  kLayout,   // It only rearranges its input, and may need no task.
};

// These are for an operator of eight-bit tensors, and for one of float32 tensors that runs in fp16.
Benefit BenefitOf(const Graph& graph, const Operator& op);
Benefit HalfBenefitOf(const Graph& graph, const Operator& op);

bool IsSum(const Binary& binary);

// How an operand of a Binary relates to its output.
enum class Operand {
  kWhole,       // It has the output's shape.
  kPerChannel,  // Each image has one pixel.
  kPerPixel,    // It has one channel.
  kOther,
};
Operand OperandOf(const Tensor& operand, const Tensor& output);

// Returns the slopes of a PReLU whose slope is a constant that varies along the channels alone, and
// none for any other operator.
std::vector<float> SlopesOf(const Graph& graph, const Operator& op);

// A transposed convolution is a Pad that spreads its input out, and a convolution of the result.
// This returns the one layer that does both, if the NPU has such a layer.
struct TransposedLayer {
  Operator op;
  LayerSetup setup;
};
std::optional<TransposedLayer> AsTransposed(const Graph& graph, const Operator& pad,
                                            const Operator& convolution);

}  // namespace rocket::npu
