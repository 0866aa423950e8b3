// SPDX-License-Identifier: MIT
// A convolution is a matrix product whose rows are windows, unless it is depthwise.
#include "userspace/cpu/compute.h"
#include "userspace/cpu/transposed.h"
#include "userspace/cpu/window_finder.h"

namespace rocket::cpu {
namespace {

// Calls `multiply` with the product of the windows of `in` and the weights.
template <typename Value>
void ConvolveDense(const Convolution& conv, const Operands& operands, const Value* in,
                   auto multiply) {
  const Tensor& weights = operands.tensors[conv.weights];
  const WindowFinder<Value> finder(conv, operands, in);
  const PanelShape shape = finder.WeightsShape(conv.groups, operands.out().channels());
  multiply(finder.Times(*PackOperand(weights, weights.data, shape, operands.packed)));
}

// Repeats each channel for each of the output channels that it feeds. If that takes a copy,
// `storage` holds it.
const float* ForEachOutputChannel(const float* in, const OpTensors& op, Scratch<float>& storage) {
  const size_t times = op.out().channels() / op.in().channels(), count = op.in().elements();
  if (times == 1) return in;
  storage = Scratch<float>(count * times);
  for (size_t i = 0; i < count; ++i) std::fill_n(&storage[i * times], times, in[i]);
  return storage.get();
}

// Whether each output pixel depends only on the input pixel at the same place.
bool IsPointwise(const Convolution& conv, const OpTensors& op) {
  return conv.groups == 1 && conv.window.y.kernel == 1 && conv.window.x.kernel == 1 &&
         op.in().pixels() == op.out().pixels();
}

void ConvolveFloats(const Convolution& conv, const Operands& operands) {
  const Tensor& weights = operands.tensors[conv.weights];
  const size_t channels = operands.out().channels(), depth = operands.in().channels();
  const size_t rows = operands.out().elements() / channels;
  const std::vector<float> no_biases(conv.bias ? 0 : channels);
  const Aligned given(conv.bias ? ByteView(operands.tensors[*conv.bias].data) : ByteView(), 4);
  const float* const biases = conv.bias ? given.floats() : no_biases.data();
  const simd::Clamp clamp = ClampOf(conv.activation);
  float* const out = operands.Output();
  if (conv.depthwise) {
    Scratch<float> storage;
    ConvolveDepthwise(conv.window, operands,
                      ForEachOutputChannel(operands.Input(), operands, storage),
                      Aligned(weights.data, 4).floats(), biases, clamp, out);
  } else if (IsPointwise(conv, operands) && MultipliesUnpacked(rows, depth)) {
    MultiplyUnpacked(operands.Input(), rows, weights.data.data(), channels, depth, out);
    Simd().combine(simd::Arithmetic::kAdd, {out, channels}, {biases}, rows, channels, clamp, out,
                   channels);
  } else if (!ConvolveTransposed(conv, operands, biases, clamp)) {
    ConvolveDense(conv, operands, operands.Input(),
                  [&](const auto& product) { Multiply(product, biases, clamp, out); });
  }
}

// Floats hold the sums of this many products of eight-bit values exactly.
constexpr size_t kMaxExactTaps = 256;

void ConvolveDepthwiseIntegers(const Convolution& conv, const Operands& operands,
                               const SumScaler& scaler) {
  const Tensor &in = operands.in(), &filter = operands.tensors[conv.weights];
  const size_t channels = filter.channels();
  std::vector<float> weights(filter.elements());
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] =
        IntegerAt(filter.type, filter.data, i) - filter.quantization.zero_point(i % channels);
  Scratch<float> centred(in.elements()), storage;
  simd::Steps steps = StepsOf(in.type, in.quantization);
  steps.scale = 1;
  Simd().dequantise(operands.Input<uint8_t>(), in.elements(), steps, centred.bytes());
  ConvolveDepthwise(conv.window, operands, ForEachOutputChannel(centred.get(), operands, storage),
                    weights.data(), scaler);
}

bool ConvolveIntegers(const Convolution& conv, const Operands& operands) {
  const size_t channels = operands.out().channels();
  const size_t depth = operands.tensors[conv.weights].elements() / channels;
  if (depth > (conv.depthwise ? kMaxExactTaps : kMaxIntegerDepth) ||
      !SumScaler::Takes(operands.out()))
    return false;
  SumScaler scaler{std::vector<double>(channels),
                   conv.RealBiases(operands.tensors, operands.inputs[0]), ClampOf(conv.activation),
                   operands};
  scaler.biases.resize(channels);
  for (size_t c = 0; c < channels; ++c)
    scaler.units[c] = conv.SumUnit(operands.tensors, operands.inputs[0], c);
  if (conv.depthwise) return ConvolveDepthwiseIntegers(conv, operands, scaler), true;
  ConvolveDense(conv, operands, Centred(operands.in(), operands.data[0]).get(),
                [&](const auto& product) { Multiply(product, scaler); });
  return true;
}

}  // namespace

bool Compute(const Convolution& conv, const Operands& operands) {
  if (operands.in().quantised()) return ConvolveIntegers(conv, operands);
  if (operands.OfFloats()) return ConvolveFloats(conv, operands), true;
  // Only the output is of another type.
  const Tensor floats{"", DataType::kFloat32, operands.out().shape};
  const Scratch<float> sums(floats.elements());
  const ByteSpan result(sums.bytes(), floats.bytes());
  ConvolveFloats(conv, {operands, {&result, 1}, operands.packed});
  ConvertElements(floats, result, operands.out(), operands.results[0]);
  return true;
}

}  // namespace rocket::cpu
