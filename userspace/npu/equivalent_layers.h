// SPDX-License-Identifier: MIT
// Convolutions that stand in for other work. Each result is a graph of one operator.
#pragma once

#include "userspace/ir/affine.h"
#include "userspace/ir/graph.h"

namespace rocket::npu {

// The part of convolution `op` that `count` of its groups make up, from `first`, as one with a
// single group. Its weights are 0 between the groups.
Graph DenseLayer(const Graph& graph, const Operator& op, int first, int count);

// The same convolution without dilation, with weights of 0 between its taps.
Graph UndilatedLayer(const Graph& graph, const Operator& op);

// The same plain convolution, with `added` rows and columns of zero weights before its own.
Graph WidenedLayer(const Graph& graph, const Operator& op, int added);

// A depthwise one. Declines if an offset cannot be held precisely.
Graph AffineLayer(const Tensor& input, const Tensor& output, const Affine& affine,
                  Activation activation);

// A depthwise one that averages whole windows.
Graph AverageLayer(const Tensor& input, const Tensor& output, const Window& window,
                   Activation activation);

// Output channel i is input channel `sources[i]`.
Graph SelectingLayer(const Tensor& input, const Tensor& output, const std::vector<int>& sources);

}  // namespace rocket::npu
