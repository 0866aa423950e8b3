// SPDX-License-Identifier: MIT
// Convolution and pooling.
#include <utility>

#include "userspace/cpu/operands.h"

namespace rocket::cpu {
namespace {

// The taps of one window that fall inside the input, along one axis.
struct Taps {
  Taps(const WindowAxis& axis, int output, int inputs)
      : origin(int64_t{output} * axis.stride - axis.pad),
        step(axis.dilation),
        first(DivideUp(std::max<int64_t>(-origin, 0), step)),
        end(std::min<int64_t>(axis.kernel, DivideUp(inputs - origin, step))) {}
  int64_t Position(int tap) const { return origin + tap * step; }

  int64_t origin, step;
  int first, end;
};

// For each output pixel, calls `add(tap, index of the input pixel's channel 0)` for each tap inside
// the input, and then `finish(index of the output pixel's channel 0, taps)`.
template <typename Add, typename Finish>
void Slide(const Window& window, const Operands& operands, Add add, Finish finish) {
  const Tensor& in = operands.in();
  const Tensor& out = operands.out();
  const int height = in.height(), width = in.width(), rows = out.height();
  size_t next = 0;
  for (int row = 0; row < out.batch() * rows; ++row) {
    const Taps ys(window.y, row % rows, height);
    for (int column = 0; column < out.width(); ++column, next += out.channels()) {
      const Taps xs(window.x, column, width);
      for (int ky = ys.first; ky < ys.end; ++ky) {
        for (int kx = xs.first; kx < xs.end; ++kx) {
          add(ky * window.x.kernel + kx,
              ((row / rows * height + ys.Position(ky)) * width + xs.Position(kx)) * in.channels());
        }
      }
      finish(next, (ys.end - ys.first) * (xs.end - xs.first));
    }
  }
}

// Returns floats, or integers less their zero points. Element i belongs to channel
// i / `run` % `channels`.
template <typename Value>
std::vector<Value> Centred(const Tensor& tensor, ByteView data, size_t run, size_t channels) {
  std::vector<Value> values(tensor.elements());
  if constexpr (std::is_floating_point_v<Value>) {
    std::memcpy(values.data(), data.data(), data.size());
  } else {
    for (size_t first = 0; first < values.size(); first += run) {
      const int zero_point = tensor.quantization.zero_point(first / run % channels);
      for (size_t i = first; i < first + run; ++i) {
        values[i] = IntegerAt(tensor.type, data, i) - zero_point;
      }
    }
  }
  return values;
}

template <typename Value, typename Sum>
void ConvolveAs(const Convolution& conv, const Operands& operands) {
  const Tensor& in = operands.in();
  const Tensor& tensor = operands.tensors[conv.weights];
  const size_t channels = operands.out().channels();
  const size_t groups = conv.depthwise ? in.channels() : conv.groups;
  const size_t depth = in.channels() / groups;
  const size_t outputs = channels / groups;
  const size_t kernel = tensor.elements() / channels;
  const auto weights = Centred<Value>(tensor, tensor.data, conv.depthwise ? 1 : kernel, channels);
  const auto input = Centred<Value>(in, operands.inputs[0], in.elements(), 1);
  std::vector<double> biases = conv.RealBiases(operands.tensors, operands.op.inputs[0]),
                      units(channels, 1);
  biases.resize(channels);
  for (size_t c = 0; in.quantised() && c < channels; ++c)
    units[c] = conv.SumUnit(operands.tensors, operands.op.inputs[0], c);

  const Writer write(operands, conv.activation);
  std::vector<Sum> sums(channels);
  std::vector<Value> patch(conv.depthwise ? 0 : groups * kernel);
  const auto add = [&](size_t tap, size_t pixel) {
    if (conv.depthwise) {
      for (size_t c = 0; c < channels; ++c) {
        sums[c] += input[pixel + (outputs == 1 ? c : c / outputs)] * weights[tap * channels + c];
      }
      return;
    }
    for (size_t group = 0; group < groups; ++group) {
      std::copy_n(&input[pixel + group * depth], depth, &patch[group * kernel + tap * depth]);
    }
  };
  Slide(conv.window, operands, add, [&](size_t first, int /*taps*/) {
    for (size_t c = 0; c < channels; ++c) {
      const Sum sum = conv.depthwise
                          ? std::exchange(sums[c], 0)
                          : Dot<Sum>(&patch[c / outputs * kernel], &weights[c * kernel], kernel);
      write(first + c, sum * units[c] + biases[c]);
    }
    std::fill(patch.begin(), patch.end(), 0);
  });
}

template <typename Kind, typename Fold, typename Finish>
void PoolWith(const Kind& pool, const Operands& operands, double start, Fold fold, Finish finish) {
  const Reader input(operands);
  const Writer write(operands, pool.activation);
  std::vector<double> values(operands.out().channels(), start);
  const auto add = [&](size_t /*tap*/, size_t pixel) {
    for (size_t c = 0; c < values.size(); ++c) values[c] = fold(values[c], input[pixel + c]);
  };
  Slide(pool.window, operands, add, [&](size_t first, int taps) {
    for (size_t c = 0; c < values.size(); ++c) {
      write(first + c, finish(std::exchange(values[c], start), taps));
    }
  });
}

}  // namespace

void Compute(const Convolution& conv, const Operands& operands) {
  if (!operands.in().quantised()) return ConvolveAs<float, float>(conv, operands);
  // Each product is below 2^16, and narrower sums are several times as fast.
  const size_t terms = operands.tensors[conv.weights].elements() / operands.out().channels();
  if (terms <= 1 << 15) return ConvolveAs<int16_t, int32_t>(conv, operands);
  ConvolveAs<int16_t, int64_t>(conv, operands);
}

void Compute(const AveragePool& pool, const Operands& operands) {
  const int area = pool.window.y.kernel * pool.window.x.kernel;
  PoolWith(pool, operands, 0, std::plus(),
           [&](double sum, int taps) { return sum / (pool.counts_padding ? area : taps); });
}

void Compute(const MaxPool& pool, const Operands& operands) {
  PoolWith(
      pool, operands, -HUGE_VAL, [](double a, double b) { return Maximum(a, b); },
      [](double largest, int /*taps*/) { return largest; });
}

}  // namespace rocket::cpu
