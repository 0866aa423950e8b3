// SPDX-License-Identifier: MIT
// A convolution is a matrix product whose rows are windows, unless it is depthwise.
#include "userspace/cpu/compute.h"
#include "userspace/cpu/products.h"
#include "userspace/cpu/windows.h"

namespace rocket::cpu {
namespace {

// Finds the runs that make up each window. A run is a whole row of the window where that lies in
// one piece, and otherwise one tap.
template <typename Value>
class WindowFinder {
 public:
  WindowFinder(const Convolution& conv, const OpTensors& op, const Value* in)
      : y_(conv.window.y),
        x_(conv.window.x),
        in_(in),
        height_(op.in().height()),
        width_(op.in().width()),
        channels_(op.in().channels()),
        rows_(op.out().height()),
        columns_(op.out().width()),
        whole_rows_(conv.groups == 1 && x_.dilation == 1 && x_.kernel > 1),
        padded_(IsPadded(conv.window, op.in(), op.out())),
        zeros_(padded_ ? taps_in_run() * channels_ + 1 : 0) {}

  size_t taps_in_run() const { return whole_rows_ ? x_.kernel : 1; }
  bool needs_spare() const { return whole_rows_ && padded_; }

  void operator()(const typename BlockProduct<Value>::Request& request) const {
    const Value** start = request.starts;
    Value* spare = request.spare;
    for (size_t pixel = request.first_row, end = pixel + request.rows; pixel < end;) {
      const size_t row = pixel / columns_, top = row / rows_ * height_;
      const Taps ys(y_, row % rows_, height_);
      for (size_t column = pixel % columns_; column < columns_ && pixel < end; ++column, ++pixel) {
        const Taps xs(x_, column, width_);
        for (int ky = 0; ky < y_.kernel; ++ky) {
          const Value* const line =
              ys.Holds(ky) ? in_ + (top + ys.Position(ky)) * width_ * channels_ : nullptr;
          if (whole_rows_) *start++ = line == nullptr ? zeros_.data() : WholeRow(line, xs, spare);
          for (int kx = 0; !whole_rows_ && kx < x_.kernel; ++kx) {
            const bool inside = line != nullptr && xs.Holds(kx);
            *start++ = inside ? line + xs.Position(kx) * channels_ : zeros_.data();
          }
        }
      }
    }
  }

 private:
  // A row that reaches into the padding is put together at `spare`, which then moves on.
  const Value* WholeRow(const Value* line, const Taps& xs, Value*& spare) const {
    const Value* const inside = line + xs.Position(xs.first) * channels_;
    if (xs.count() == taps_in_run()) return inside;
    const size_t length = taps_in_run() * channels_;
    std::fill_n(spare, length + 1, 0);
    std::copy_n(inside, xs.count() * channels_, spare + xs.first * channels_);
    return std::exchange(spare, spare + length);
  }

  WindowAxis y_, x_;
  const Value* in_;
  size_t height_, width_, channels_, rows_, columns_;
  bool whole_rows_, padded_;
  std::vector<Value> zeros_;
};

// Calls `multiply` with the product of the windows of `in` and the weights.
template <typename Value>
void ConvolveDense(const Convolution& conv, const Operands& operands, const Value* in,
                   auto multiply) {
  const Tensor& weights = operands.tensors[conv.weights];
  const WindowFinder<Value> finder(conv, operands, in);
  const size_t groups = conv.groups, channels = operands.out().channels();
  const size_t taps = conv.window.y.kernel * conv.window.x.kernel;
  const PanelShape shape{groups, channels / groups, taps / finder.taps_in_run(),
                         finder.taps_in_run() * weights.channels(), true};
  const auto right = PackOperand(weights, weights.data, shape, operands.packed);
  multiply(BlockProduct<Value>{*right, operands.out().elements() / channels, true,
                               finder.needs_spare(), finder});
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
  } else {
    ConvolveDense(conv, operands, operands.Input(),
                  [&](const auto& product) { Multiply(product, biases, clamp, out); });
  }
}

// Floats hold the sums of this many products of eight-bit values exactly.
constexpr size_t kMaxExactTaps = 256;

void ConvolveDepthwiseIntegers(const Convolution& conv, const Operands& operands,
                               const SumScaler& scaler) {
  const Tensor &in = operands.in(), &filter = operands.tensors[conv.weights];
  const size_t channels = filter.channels(), count = operands.out().elements();
  std::vector<float> weights(filter.elements());
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] =
        IntegerAt(filter.type, filter.data, i) - filter.quantization.zero_point(i % channels);
  Scratch<float> centred(in.elements()), storage, sums(count);
  simd::Steps steps = StepsOf(in.type, in.quantization);
  steps.scale = 1;
  Simd().dequantise(operands.Input<uint8_t>(), in.elements(), steps, centred.bytes());
  ConvolveDepthwise(conv.window, operands, ForEachOutputChannel(centred.get(), operands, storage),
                    weights.data(), std::vector<float>(channels).data(), {}, sums.get());
  ParallelFor(count / channels, 2.0 * channels, [&](Share share) {
    std::vector<int32_t> whole(channels);
    for (size_t pixel = share.first; pixel < share.end; ++pixel) {
      std::copy_n(&sums[pixel * channels], channels, whole.begin());
      scaler.Store(whole.data(), channels, 0, pixel * channels);
    }
  });
}

bool ConvolveIntegers(const Convolution& conv, const Operands& operands) {
  const size_t channels = operands.out().channels();
  const size_t depth = operands.tensors[conv.weights].elements() / channels;
  if (depth > (conv.depthwise ? kMaxExactTaps : kMaxIntegerDepth)) return false;
  SumScaler scaler{std::vector<double>(channels),
                   conv.RealBiases(operands.tensors, operands.inputs[0]), conv.activation,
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
