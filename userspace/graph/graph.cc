// SPDX-License-Identifier: MIT
#include "userspace/graph/graph.h"

#include <algorithm>
#include <cmath>

namespace rocket {

Range ActivationRange(Activation activation, const Tensor& output) {
  const Range whole = RangeOf(output.type);
  const auto stored = [&](float real) {
    const Quantization& quantization = output.quantization;
    const float level = quantization.zero_point() + std::round(real / quantization.scale());
    return static_cast<int>(std::clamp<float>(level, whole.min, whole.max));
  };
  switch (activation) {
    case Activation::kRelu:
      return {stored(0), whole.max};
    case Activation::kRelu6:
      return {stored(0), stored(6)};
    case Activation::kReluMinus1To1:
      return {stored(-1), stored(1)};
    case Activation::kNone:
      break;
  }
  return whole;
}

int ApplyPadding(Padding padding, int inputs, WindowAxis& axis) {
  axis.pad = 0;
  if (padding == Padding::kValid) {
    return inputs < axis.span() ? 0 : (inputs - axis.span()) / axis.stride + 1;
  }
  const int outputs = DivideUp(inputs, axis.stride);
  axis.pad = std::max<int64_t>(axis.Overhang(inputs, outputs), 0) / 2;
  return outputs;
}

const char* Name(const Operator& op) {
  struct {
    const char* operator()(const Convolution& conv) {
      return conv.depthwise ? "depthwise convolution" : "convolution";
    }
    const char* operator()(const AveragePool&) { return "average pool"; }
    const char* operator()(const Convert&) { return "convert"; }
    const char* operator()(const Reshape&) { return "reshape"; }
    const char* operator()(const Softmax&) { return "softmax"; }
  } name;
  return std::visit(name, op.kind);
}

TensorId Graph::Add(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Graph::Apply(const decltype(Operator::kind)& kind, TensorId input, Tensor output) {
  operators.push_back({kind, {input}, Add(std::move(output))});
  return operators.back().output;
}

}  // namespace rocket
