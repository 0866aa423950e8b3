// SPDX-License-Identifier: MIT
// A network, independent of any file format and of the NPU.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "userspace/graph/tensor.h"

namespace rocket {

using TensorId = int;

enum class Activation { kNone, kRelu, kRelu6, kReluMinus1To1 };

// The stored values that `activation` lets into an eight-bit `output`.
Range ActivationRange(Activation activation, const Tensor& output);

// How a window moves along one axis. The output's size says where it stops.
struct WindowAxis {
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;  // Before the first element.

  int64_t span() const { return int64_t{kernel - 1} * dilation + 1; }
  // How far the last of `outputs` windows reaches past `inputs` elements; negative if it is short.
  int64_t Overhang(int inputs, int outputs) const {
    return int64_t{outputs - 1} * stride + span() - pad - inputs;
  }
};

struct Window {
  WindowAxis y;
  WindowAxis x;
};

enum class Padding { kValid, kSame };

// Sets `axis.pad` by TensorFlow's rule, and returns the output size.
int ApplyPadding(Padding padding, int inputs, WindowAxis& axis);

struct Convolution {
  // [output channels, height, width, input channels], or if depthwise [1, height, width, output
  // channels], each input channel feeding a run of output channels.
  TensorId weights;
  // int32, in units of the input's scale times the weights'.
  std::optional<TensorId> bias;
  Window window;
  bool depthwise = false;
  Activation activation = Activation::kNone;
};

// Padding does not count towards the average.
struct AveragePool {
  Window window;
  Activation activation = Activation::kNone;
};

// The same real values in another type or quantisation.
struct Convert {};

struct Reshape {};

// Over the last axis.
struct Softmax {
  float beta = 1;
};

struct Operator {
  std::variant<Convolution, AveragePool, Convert, Reshape, Softmax> kind;
  std::vector<TensorId> inputs;  // Weights and biases are not listed.
  TensorId output;
};

const char* Name(const Operator& op);

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;  // A tensor is written before it is read.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  TensorId Add(Tensor tensor);
  // Appends an operator of one input, and returns its output.
  TensorId Apply(const decltype(Operator::kind)& kind, TensorId input, Tensor output);
};

}  // namespace rocket
