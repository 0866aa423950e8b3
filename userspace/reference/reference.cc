// SPDX-License-Identifier: MIT
#include "userspace/reference/reference.h"

#include <algorithm>
#include <cmath>

namespace rocket::reference {
namespace {

struct Evaluator {
  const Graph& graph;
  const Tensor& in;
  ByteView data;
  const Tensor& out;

  // `steps` is the result in units of the output's scale.
  uint8_t Level(double steps, Activation activation) const {
    const Range range = ActivationRange(activation, out);
    const double level = std::round(std::isnan(steps) ? 0 : steps) + out.quantization.zero_point();
    return static_cast<int>(std::clamp<double>(level, range.min, range.max));
  }

  Bytes FromReals(const std::vector<double>& reals) const {
    if (out.type == DataType::kFloat32) {
      return ToBytes(std::vector<float>(reals.begin(), reals.end()));
    }
    Bytes result;
    for (const double real : reals) {
      result.push_back(Level(real / out.quantization.scale(), Activation::kNone));
    }
    return result;
  }

  int Centred(size_t index) const {
    return IntegerAt(in.type, data, index) - in.quantization.zero_point();
  }

  // Calls `visit(tap, index of the input pixel's channel 0)` for each tap inside the input.
  template <typename Visit>
  void ForEachTap(const Window& window, size_t pixel, Visit visit) const {
    const int64_t image = pixel / out.width() / out.height();
    const int64_t top = pixel / out.width() % out.height() * window.y.stride - window.y.pad;
    const int64_t left = pixel % out.width() * window.x.stride - window.x.pad;
    for (int ky = 0; ky < window.y.kernel; ++ky) {
      for (int kx = 0; kx < window.x.kernel; ++kx) {
        const int64_t y = top + ky * window.y.dilation;
        const int64_t x = left + kx * window.x.dilation;
        if (y < 0 || y >= in.height() || x < 0 || x >= in.width()) continue;
        visit(ky * window.x.kernel + kx,
              ((image * in.height() + y) * in.width() + x) * in.channels());
      }
    }
  }

  Bytes operator()(const Convolution& conv) const {
    const Tensor& weights = graph.tensors[conv.weights];
    const size_t taps = conv.window.y.kernel * conv.window.x.kernel;
    Bytes result(out.elements());
    for (size_t i = 0; i < result.size(); ++i) {
      const int channel = i % out.channels();
      const int zero_point = weights.quantization.zero_point(channel);
      const auto weight = [&](size_t index) {
        return IntegerAt(weights.type, weights.data, index) - zero_point;
      };
      int64_t sum = conv.bias ? Load<int32_t>(graph.tensors[*conv.bias].data, channel * 4) : 0;
      ForEachTap(conv.window, i / out.channels(), [&](size_t tap, size_t pixel) {
        if (conv.depthwise) {
          const int source = channel / (out.channels() / in.channels());
          sum += Centred(pixel + source) * weight(tap * out.channels() + channel);
          return;
        }
        for (int c = 0; c < in.channels(); ++c) {
          sum += Centred(pixel + c) * weight((channel * taps + tap) * in.channels() + c);
        }
      });
      const double gain = double{in.quantization.scale()} * weights.quantization.scale(channel) /
                          out.quantization.scale();
      result[i] = Level(sum * gain, conv.activation);
    }
    return result;
  }

  Bytes operator()(const AveragePool& pool) const {
    Bytes result(out.elements());
    for (size_t i = 0; i < result.size(); ++i) {
      double sum = 0;
      int count = 0;
      ForEachTap(pool.window, i / out.channels(), [&](size_t, size_t pixel) {
        sum += Centred(pixel + i % out.channels());
        ++count;
      });
      const double gain = double{in.quantization.scale()} / out.quantization.scale();
      result[i] = Level(sum / count * gain, pool.activation);
    }
    return result;
  }

  std::vector<double> Reals() const {
    std::vector<double> reals(in.elements());
    for (size_t i = 0; i < reals.size(); ++i) reals[i] = RealAt(in, data, i);
    return reals;
  }

  Bytes operator()(const Convert&) const { return FromReals(Reals()); }

  Bytes operator()(const Reshape&) const { return {data.begin(), data.end()}; }

  Bytes operator()(const Softmax& softmax) const {
    std::vector<double> values = Reals();
    for (double& value : values) value *= softmax.beta;
    for (size_t first = 0; first < values.size(); first += in.channels()) {
      const std::span<double> row(&values[first], in.channels());
      const double largest = *std::max_element(row.begin(), row.end());
      double total = 0;
      for (const double value : row) total += std::exp(value - largest);
      for (double& value : row) value = std::exp(value - largest) / total;
    }
    return FromReals(values);
  }
};

}  // namespace

Bytes Evaluate(const Graph& graph, const Operator& op, ByteView input) {
  return std::visit(Evaluator{graph, graph.tensors[op.inputs[0]], input, graph.tensors[op.output]},
                    op.kind);
}

}  // namespace rocket::reference
