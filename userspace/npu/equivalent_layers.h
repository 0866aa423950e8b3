// SPDX-License-Identifier: MIT
// Convolutions that stand in for other operators. Each result is a graph of one operator.
#pragma once

#include "userspace/ir/affine.h"
#include "userspace/ir/graph.h"

namespace rocket::npu {

// Returns `conv` with these weights, and with the bytes of `biases` unless they are empty. Those
// are float32 beside float weights, and otherwise int32.
Graph LayerOf(Convolution conv, Tensor weights, const Tensor& input, const Tensor& output,
              Bytes biases = {});

// Returns `count` groups of the convolution `op`, from `first` on, as a convolution with a single
// group. Its weights are 0 between the groups.
Graph DenseLayer(const Graph& graph, const Operator& op, int first, int count);

// Returns the same convolution without dilation, with weights of 0 between its taps.
Graph UndilatedLayer(const Graph& graph, const Operator& op, int max_kernel);

// Returns a convolution of one row as the same one down a plane of so many `columns`.
Graph UprightLayer(const Graph& graph, const Operator& op, int columns);

// Returns the same plain convolution, with `added` rows and columns of zero weights before its own.
Graph WidenedLayer(const Graph& graph, const Operator& op, int added);

Affine UniformAffine(const Tensor& input, double scale, double offset = 0);

// Returns a depthwise convolution that scales and offsets each channel. It declines if an offset
// cannot be held precisely.
Graph AffineLayer(const Tensor& input, const Tensor& output, const Affine& affine,
                  Activation activation);

// Returns a depthwise convolution that averages whole windows.
Graph AverageLayer(const Tensor& input, const Tensor& output, const Window& window,
                   Activation activation, int max_kernel);

// Returns a depthwise convolution whose every weight is `weight`.
Graph BoxLayer(const Tensor& input, const Tensor& output, const Window& window, double weight,
               Activation activation = Activation::kNone);

// Returns a depthwise convolution of floats whose channels all have the same `kernel`.
Graph KernelLayer(const Tensor& input, const Tensor& output, const Window& window,
                  const std::vector<double>& kernel);

// Returns a 1x1 convolution whose output channel i is input channel `sources[i]`, or 0 if that is
// negative.
Graph SelectingLayer(const Tensor& input, const Tensor& output, const std::vector<int>& sources);

}  // namespace rocket::npu
