// SPDX-License-Identifier: MIT
#include "userspace/cpu/operators.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rocket::cpu {
namespace {

// Rounds values given in steps of an eight-bit tensor's scale.
class Quantiser {
 public:
  Quantiser(const Tensor& tensor, Activation activation)
      : zero_point_(tensor.quantization.zero_point()),
        range_(ActivationRange(activation, tensor)) {}

  uint8_t operator()(double steps) const {
    if (std::isnan(steps)) steps = 0;
    return zero_point_ + std::lround(std::clamp<double>(steps, range_.min - zero_point_,
                                                        range_.max - zero_point_));
  }

 private:
  int zero_point_;
  Range range_;
};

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

class Runner {
 public:
  Runner(std::span<const Tensor> tensors, const Operator& op, ByteView input, ByteSpan output)
      : tensors_(tensors),
        in_(tensors[op.inputs[0]]),
        out_(tensors[op.output]),
        input_(input),
        output_(output) {}

  void operator()(const Convolution& conv) const {
    const Tensor& tensor = tensors_[conv.weights];
    const size_t channels = out_.channels();
    const size_t depth = in_.channels();
    const size_t kernel_size = tensor.elements() / channels;
    std::vector<int16_t> weights(tensor.elements());
    for (size_t i = 0; i < weights.size(); ++i) {
      weights[i] = IntegerAt(tensor.type, tensor.data, i) -
                   tensor.quantization.zero_point(conv.depthwise ? i % channels : i / kernel_size);
    }
    const Quantiser quantise(out_, conv.activation);
    Slide(
        conv.window,
        [&](size_t c, size_t tap, const int16_t* pixel) -> int64_t {
          if (conv.depthwise) return pixel[c * depth / channels] * weights[tap * channels + c];
          return std::inner_product(pixel, pixel + depth, &weights[c * kernel_size + tap * depth],
                                    int64_t{0});
        },
        [&](size_t c, int64_t sum, int /*taps*/) {
          if (conv.bias) sum += Load<int32_t>(tensors_[*conv.bias].data, c * 4);
          return quantise(sum * Gain(tensor.quantization.scale(c)));
        });
  }

  void operator()(const AveragePool& pool) const {
    const Quantiser quantise(out_, pool.activation);
    Slide(
        pool.window, [](size_t c, size_t /*tap*/, const int16_t* pixel) { return pixel[c]; },
        [&](size_t, double sum, int taps) { return quantise(sum / taps * Gain(1)); });
  }

  void operator()(const Convert&) const {
    Emit([&](size_t i) { return RealAt(in_, input_, i); }, 0, out_.elements());
  }

  void operator()(const Reshape&) const {
    std::copy(input_.begin(), input_.end(), output_.begin());
  }

  void operator()(const Softmax& softmax) const {
    std::vector<double> row(in_.channels());
    for (size_t first = 0; first < in_.elements(); first += row.size()) {
      for (size_t i = 0; i < row.size(); ++i)
        row[i] = softmax.beta * RealAt(in_, input_, first + i);
      const double largest = *std::max_element(row.begin(), row.end());
      double total = 0;
      for (double& value : row) total += value = std::exp(value - largest);
      Emit([&](size_t i) { return row[i] / total; }, first, row.size());
    }
  }

 private:
  double Gain(double weight_scale) const {
    return in_.quantization.scale() * weight_scale / out_.quantization.scale();
  }

  // Stores `real(0)` to `real(count - 1)` from output element `first` on.
  template <typename Real>
  void Emit(Real real, size_t first, size_t count) const {
    if (out_.type == DataType::kFloat32) {
      for (size_t i = 0; i < count; ++i) Store<float>(output_, (first + i) * 4, real(i));
      return;
    }
    const Quantiser quantise(out_, Activation::kNone);
    for (size_t i = 0; i < count; ++i) {
      output_[first + i] = quantise(real(i) / out_.quantization.scale());
    }
  }

  // Each output is `finish(channel, sum, taps)`, the sum being of `term(channel, tap, pixel)` over
  // the window's pixels, from which the zero point has been taken.
  template <typename Term, typename Finish>
  void Slide(const Window& window, Term term, Finish finish) const {
    std::vector<int16_t> centred(in_.elements());
    for (size_t i = 0; i < centred.size(); ++i) {
      centred[i] = IntegerAt(in_.type, input_, i) - in_.quantization.zero_point();
    }
    std::vector<int64_t> sums(out_.channels());
    uint8_t* next = output_.data();
    for (int row = 0; row < out_.batch() * out_.height(); ++row) {
      const Taps ys(window.y, row % out_.height(), in_.height());
      const int64_t first_row = row / out_.height() * in_.height();
      for (int column = 0; column < out_.width(); ++column) {
        const Taps xs(window.x, column, in_.width());
        std::fill(sums.begin(), sums.end(), 0);
        for (int ky = ys.first; ky < ys.end; ++ky) {
          for (int kx = xs.first; kx < xs.end; ++kx) {
            const int64_t pixel = (first_row + ys.Position(ky)) * in_.width() + xs.Position(kx);
            for (size_t c = 0; c < sums.size(); ++c) {
              sums[c] += term(c, ky * window.x.kernel + kx, &centred[pixel * in_.channels()]);
            }
          }
        }
        const int taps = (ys.end - ys.first) * (xs.end - xs.first);
        for (size_t c = 0; c < sums.size(); ++c) *next++ = finish(c, sums[c], taps);
      }
    }
  }

  std::span<const Tensor> tensors_;
  const Tensor& in_;
  const Tensor& out_;
  ByteView input_;
  ByteSpan output_;
};

}  // namespace

void Run(std::span<const Tensor> tensors, const Operator& op, ByteView input, ByteSpan output) {
  std::visit(Runner(tensors, op, input, output), op.kind);
}

}  // namespace rocket::cpu
