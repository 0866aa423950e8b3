// SPDX-License-Identifier: MIT
// Operators that slide a window over a feature map: convolutions and pools. They have no shape
// rule, because the output's size is what says where the window stops.
#pragma once

#include <optional>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// The largest kernel, stride or dilation.
inline constexpr int kMaxWindowValue = 16384;

// How a window moves along one axis.
struct WindowAxis {
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int pad = 0;  // The padding before the first element.

  static void Attributes(auto& self, auto f) {
    f("kernel", self.kernel), f("stride", self.stride), f("dilation", self.dilation);
    f("pad", self.pad);
  }

  int64_t span() const { return int64_t{kernel - 1} * dilation + 1; }
  // How far the last of `outputs` windows reaches past `inputs` elements; negative if it is short.
  int64_t Overhang(int inputs, int outputs) const {
    return int64_t{outputs - 1} * stride + span() - pad - inputs;
  }
  // Whether each window starts before the input's end, and ends after its start.
  bool Touches(int inputs, int outputs) const {
    return pad >= 0 && pad < span() && Overhang(inputs, outputs) < span();
  }
};

inline void Validate(const WindowAxis& axis) {
  for (const int value : {axis.kernel, axis.stride, axis.dilation}) {
    Require(value >= 1 && value <= kMaxWindowValue,
            "kernel {}, stride {} and dilation {} must each be 1 to {}", axis.kernel, axis.stride,
            axis.dilation, kMaxWindowValue);
  }
}

enum class Padding { kValid, kSame };

// Sets `axis.pad` by TensorFlow's rule, and returns the output size.
inline int ApplyPadding(Padding padding, int inputs, WindowAxis& axis) {
  axis.pad = 0;
  if (padding == Padding::kValid) {
    return inputs < axis.span() ? 0 : (inputs - axis.span()) / axis.stride + 1;
  }
  const int outputs = DivideUp(inputs, axis.stride);
  axis.pad = std::max<int64_t>(axis.Overhang(inputs, outputs), 0) / 2;
  return outputs;
}

struct Window {
  WindowAxis y;
  WindowAxis x;

  static void Attributes(auto& self, auto f) { f("y", self.y), f("x", self.x); }

  void Check(const OpTensors& op, bool takes_integers = false) const {
    const Tensor &in = op.in(), &out = op.out();
    for (const Tensor* tensor : {&in, &out}) {
      if (!takes_integers || !IsEightBit(tensor->type)) RequireReal(*tensor);
    }
    op.RequireSameRank(out);
    Require(out.batch() == in.batch(), "a batch of {} cannot become {}", in.batch(), out.batch());
    Require(in.empty() == out.empty() && in.channels() > 0 && out.channels() > 0,
            "its windows cannot make {} from {}", Describe(out.shape), Describe(in.shape));
    const auto check = [](const WindowAxis& axis, int inputs, int outputs) {
      Validate(axis);
      Require(axis.Touches(inputs, outputs),
              "some of {} windows lie wholly outside {} input elements", outputs, inputs);
    };
    check(y, in.height(), out.height());
    check(x, in.width(), out.width());
  }

  void CheckPool(const OpTensors& op, bool takes_integers) const {
    Check(op, takes_integers);
    Require(y.dilation == 1 && x.dilation == 1, "a pool has no dilation");
    Require(op.out().channels() == op.in().channels(), "{} channels cannot become {}",
            op.in().channels(), op.out().channels());
    RequireWorkInLimit(1.0 * op.out().elements() * y.kernel * x.kernel);
  }

  // Calls `visit(tap, index of the input pixel's channel 0)` for each tap of an output pixel's
  // window that lies inside the input.
  template <typename Visit>
  void ForEachTap(const OpTensors& op, size_t pixel, Visit visit) const {
    const Tensor &in = op.in(), &out = op.out();
    const int64_t height = in.height(), width = in.width(), channels = in.channels();
    const int64_t image = pixel / out.pixels();
    const int64_t top = pixel / out.width() % out.height() * y.stride - y.pad;
    const int64_t left = pixel % out.width() * x.stride - x.pad;
    for (int ky = 0; ky < y.kernel; ++ky) {
      for (int kx = 0; kx < x.kernel; ++kx) {
        const int64_t row = top + ky * y.dilation, column = left + kx * x.dilation;
        if (row < 0 || row >= height || column < 0 || column >= width) continue;
        visit(ky * x.kernel + kx, ((image * height + row) * width + column) * channels);
      }
    }
  }
};

// Whether any window reaches outside the input.
inline bool IsPadded(const Window& window, const Tensor& input, const Tensor& output) {
  return window.y.pad > 0 || window.y.Overhang(input.height(), output.height()) > 0 ||
         window.x.pad > 0 || window.x.Overhang(input.width(), output.width()) > 0;
}

// The input and the weights are both quantised, or both float. On tensors that do not have four
// dimensions, this is a 1-D convolution or a fully connected layer.
struct Convolution {
  // The weights are [output channels, height, width, input channels of a group]. Depthwise weights
  // are [1, height, width, output channels], and each input channel feeds a run of output channels.
  TensorId weights;
  // The bias holds real values in float32. With quantised weights it may instead be int32, in units
  // of SumUnit(), which is the only form that the NPU can add.
  std::optional<TensorId> bias;
  Window window;
  bool depthwise = false;
  Activation activation = Activation::kNone;
  int groups = 1;          // A depthwise convolution leaves this at 1.
  bool matrix = false;     // The model calls it a matrix product, whatever its tensors' rank.
  bool eight_bit = false;  // The model lets its float operands be rounded to eight bits.

  static constexpr const char* kSavedName = "convolution";
  static void Attributes(auto& self, auto f) {
    f("weights", self.weights), f("bias", self.bias), f("window", self.window);
    f("depthwise", self.depthwise), f("activation", self.activation), f("groups", self.groups);
    f("matrix", self.matrix, 2), f("eight_bit", self.eight_bit, 6);
  }
  OpTraits Traits() const {
    const char* const dense = groups > 1 ? "grouped convolution" : "convolution";
    return {.name = depthwise ? "depthwise convolution" : dense, .expensive = true};
  }

  int64_t MultiplyAccumulates(const OpTensors& op) const {
    return op.out().elements() / op.out().channels() * op.tensors[weights].elements();
  }

  void Check(const OpTensors& op) const {
    window.Check(op);
    const int inputs = op.in().channels(), channels = op.out().channels();
    const int parts = depthwise ? inputs : groups;
    Require(!depthwise || channels % parts == 0,
            "{} output channels are no multiple of {} input channels", channels, parts);
    Require(parts > 0 && channels % parts == 0 && inputs % parts == 0,
            "{} and {} channels do not make {} groups", inputs, channels, parts);
    const Tensor& filter = op.FindConstant(weights);
    const bool floats = filter.type == DataType::kFloat32 && op.in().type == DataType::kFloat32;
    if (!floats) {
      RequireQuantised(op.in());
      RequireQuantised(filter, channels);
    }
    RequireShape(filter, {depthwise ? 1 : channels, window.y.kernel, window.x.kernel,
                          depthwise ? channels : inputs / parts});
    RequireWorkInLimit(MultiplyAccumulates(op));
    if (!bias) return;
    const Tensor& added = op.FindConstant(*bias);
    const DataType type =
        floats || added.type == DataType::kFloat32 ? DataType::kFloat32 : DataType::kInt32;
    Require(added.type == type && added.elements() == static_cast<size_t>(channels),
            "the bias '{}' must be {} {} values", added.name, channels, Name(type));
  }

  // The real value of 1 in the sums of a quantised convolution.
  double SumUnit(std::span<const Tensor> tensors, TensorId input, int channel) const {
    return double{tensors[input].quantization.scale()} *
           tensors[weights].quantization.scale(channel);
  }

  // The real value that is added to each channel. The list is empty if there is no bias.
  std::vector<double> RealBiases(std::span<const Tensor> tensors, TensorId input) const {
    if (!bias) return {};
    const Tensor& added = tensors[*bias];
    std::vector<double> biases(added.elements());
    for (size_t channel = 0; channel < biases.size(); ++channel) {
      biases[channel] = RealAt(added, added.data, channel) *
                        (IsFloat(added.type) ? 1 : SumUnit(tensors, input, channel));
    }
    return biases;
  }

  // Sums `product(input index, weight index)` over the window of output element `i`.
  template <typename Sum, typename Multiply>
  Sum WindowSum(const OpTensors& op, size_t i, Multiply product) const {
    const size_t channels = op.out().channels(), channel = i % channels;
    const size_t parts = depthwise ? op.in().channels() : groups;
    const size_t depth = op.in().channels() / parts;
    const size_t first = channel / (channels / parts) * depth;
    const size_t taps = window.y.kernel * window.x.kernel;
    Sum sum = 0;
    window.ForEachTap(op, i / channels, [&](size_t tap, size_t pixel) {
      const size_t row = depthwise ? tap * channels + channel : (channel * taps + tap) * depth;
      for (size_t c = 0; c < depth; ++c) sum += product(pixel + first + c, row + c);
    });
    return sum;
  }

  Bytes Evaluate(const OpData& op) const {
    const Tensor& filter = op.tensors[weights];
    const ByteView xs = op.data[0], ws = filter.data;
    const std::vector<double> biases = RealBiases(op.tensors, op.inputs[0]);
    const auto added = [&](size_t i) { return bias ? biases[i % biases.size()] : 0; };
    const auto of_floats = [&](size_t i) {
      return added(i) + WindowSum<double>(op, i, [&](size_t x, size_t w) {
               return double{Load<float>(xs, x * 4)} * Load<float>(ws, w * 4);
             });
    };
    if (!filter.quantised())
      return op.Each([&](size_t i) { return Activate(activation, of_floats(i)); });

    // With its top bit flipped, an int8 reads as a uint8 that is 128 greater.
    const int x_flip = -RangeOf(op.in().type).min, w_flip = -RangeOf(filter.type).min;
    const int x_zero = op.in().quantization.zero_point() + x_flip;
    return op.Each([&](size_t i) {
      const int channel = i % op.out().channels();
      const int w_zero = filter.quantization.zero_point(channel) + w_flip;
      const auto sum = WindowSum<int64_t>(op, i, [&](size_t x, size_t w) {
        return ((xs[x] ^ x_flip) - x_zero) * ((ws[w] ^ w_flip) - w_zero);
      });
      return Activate(activation, sum * SumUnit(op.tensors, op.inputs[0], channel) + added(i));
    });
  }
};

struct AveragePool {
  Window window;
  Activation activation = Activation::kNone;
  bool counts_padding = false;  // Padding counts towards the average as zeros, or not at all.

  static constexpr const char* kSavedName = "average_pool";
  static void Attributes(auto& self, auto f) {
    f("window", self.window), f("activation", self.activation);
    f("counts_padding", self.counts_padding);
  }
  static OpTraits Traits() { return {.name = "average pool", .expensive = true}; }
  void Check(const OpTensors& op) const { window.CheckPool(op, false); }

  Bytes Evaluate(const OpData& op) const {
    const size_t channels = op.out().channels();
    return op.Each([&](size_t i) {
      double sum = 0;
      int count = 0;
      window.ForEachTap(op, i / channels, [&](size_t, size_t pixel) {
        sum += op.Real(pixel + i % channels);
        ++count;
      });
      return Activate(activation,
                      sum / (counts_padding ? window.y.kernel * window.x.kernel : count));
    });
  }
};

struct MaxPool {
  Window window;
  Activation activation = Activation::kNone;

  static constexpr const char* kSavedName = "max_pool";
  static void Attributes(auto& self, auto f) {
    f("window", self.window), f("activation", self.activation);
  }
  OpTraits Traits() const {
    return {.name = "max pool", .only_moves = activation == Activation::kNone, .expensive = true};
  }
  void Check(const OpTensors& op) const { window.CheckPool(op, true); }

  Bytes Evaluate(const OpData& op) const {
    const size_t channels = op.out().channels();
    return op.Each([&](size_t i) {
      double largest = -HUGE_VAL;
      window.ForEachTap(op, i / channels, [&](size_t, size_t pixel) {
        largest = Maximum(largest, op.Real(pixel + i % channels));
      });
      return Activate(activation, largest);
    });
  }
};

using WindowOps = OpList<Convolution, AveragePool, MaxPool>;

}  // namespace rocket
