// SPDX-License-Identifier: MIT
// Decides which of a graph's float operators run on the NPU in fp16.
#pragma once

#include <vector>

#include "userspace/ir/graph.h"
#include "userspace/npu/options.h"

namespace rocket::npu {

// A value that is rounded to a whole number often becomes a length or a position, which a small
// error would change altogether. So all that leads to such an operator keeps float32's accuracy.
bool RoundsToWhole(const Operator& op);

// Returns, for each tensor, whether the operator that writes it is to run in fp16. Those are the
// convolutions, and what lies between and just after them. Each formula among them becomes a table.
std::vector<bool> ChooseHalves(Graph& graph, const CompileOptions& options);

// Tells whether a fully connected layer has enough rows to run as a 1x1 convolution by itself.
bool IsLayerOfTokens(const Graph& graph, const Operator& op);

// Marks the products outside those, by their outputs, whose operands are rounded to fp16 all the
// same.
std::vector<bool> ChooseRoundedProducts(const Graph& graph, const CompileOptions& options,
                                        const std::vector<bool>& half);

}  // namespace rocket::npu
