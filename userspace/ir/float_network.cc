// SPDX-License-Identifier: MIT
#include "userspace/ir/float_network.h"

#include <cmath>
#include <utility>

#include "userspace/ir/validate.h"

namespace rocket {

Tensor FloatNetwork::Next(const Shape& shape) const {
  return {fmt::format("t{}", graph_.tensors.size()), DataType::kFloat32, shape};
}

TensorId FloatNetwork::Input(const Shape& shape) {
  return graph_.inputs.emplace_back(graph_.Add(Next(shape)));
}

TensorId FloatNetwork::Constant(const Shape& shape, double least, double most) {
  Tensor tensor = Next(shape);
  tensor.data =
      Generate(tensor, [&](size_t) { return std::lerp(least, most, random_.Fraction()); });
  return graph_.Add(std::move(tensor));
}

Shape FloatNetwork::Windowed(TensorId x, Window& window, Padding padding, int channels) const {
  const Tensor& input = graph_.tensors[x];
  const int height = ApplyPadding(padding, input.height(), window.y);
  return {input.batch(), height, ApplyPadding(padding, input.width(), window.x), channels};
}

TensorId FloatNetwork::Convolve(TensorId x, const LayerSpec& spec, int groups) {
  Convolution conv{.window = spec.window,
                   .depthwise = spec.depthwise,
                   .activation = spec.activation,
                   .groups = groups};
  const int height = spec.window.y.kernel, width = spec.window.x.kernel;
  const int depth = spec.depthwise ? 1 : shape(x).back() / groups;
  const double reach = std::sqrt(4.0 / (height * width * depth));
  conv.weights = Constant(spec.depthwise ? Shape{1, height, width, spec.channels}
                                         : Shape{spec.channels, height, width, depth},
                          -reach, reach);
  conv.bias = Constant({spec.channels}, -0.5, 0.5);
  const Shape output = Windowed(x, conv.window, spec.padding, spec.channels);
  return Move(conv, x, output);
}

TensorId FloatNetwork::Spread(TensorId x, int channels, int kernel, int stride, bool depthwise) {
  Shape spread = shape(x);
  for (const int axis : {1, 2}) spread[axis] = spread[axis] * stride + kernel - 1;
  const int before = kernel - 1 - (kernel - stride) / 2;
  return Convolve(Move(Pad{{0, before, before, 0}, {1, stride, stride, 1}}, x, spread),
                  {.channels = channels,
                   .window = SquareWindow(kernel),
                   .padding = Padding::kValid,
                   .depthwise = depthwise});
}

TensorId FloatNetwork::Enlarge(TensorId x, int down, int across, bool linear) {
  const auto axis = [&](int factor) {
    return Resize::Axis{linear ? 0.5 / factor - 0.5 : 0, 1.0 / factor};
  };
  const Shape input = shape(x);
  return Move(Resize{linear, axis(down), axis(across)}, x,
              {input[0], input[1] * down, input[2] * across, input[3]});
}

TensorId FloatNetwork::Map(const Operator::Kind& kind, const std::vector<TensorId>& inputs) {
  return graph_.Combine(kind, inputs, Next(OutputShapes(graph_.tensors, kind, inputs)[0]));
}

TensorId FloatNetwork::Move(const Operator::Kind& kind, TensorId x, const Shape& shape) {
  return graph_.Apply(kind, x, Next(shape));
}

Graph FloatNetwork::Finish(std::vector<TensorId> outputs) {
  graph_.outputs = std::move(outputs);
  Validate(graph_);
  return graph_;
}

namespace {

class FloatSteps {
 public:
  explicit FloatSteps(uint64_t seed) : net_(seed) {}

  Graph Build(int steps) {
    const bool one_row = OneIn(5);
    const Shape shape{OneIn(4) ? 2 : 1, one_row ? 1 : Between(3, 20),
                      one_row ? Between(20, 200) : Pick({8, 16, Between(3, 20)}),
                      Pick({1, 3, 4, Between(5, 40)})};
    TensorId x = Layer(net_.Input(shape), Between(1, 40));
    for (int step = 0; step < steps; ++step) x = Step(x);
    return net_.Finish({net_.Convolve(x, {.channels = Between(1, 20)})});
  }

 private:
  int Between(int least, int most) { return net_.random().Between(least, most); }
  bool OneIn(int count) { return Between(1, count) == 1; }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, std::ssize(choices) - 1)];
  }
  Activation AnyActivation() { return static_cast<Activation>(OneIn(2) ? 0 : Between(0, 3)); }

  // The elements of a braced list are worked out in order, which keeps a seed's network the same
  // under any compiler.
  Window AnyWindow(TensorId x, int least, bool strides, bool dilates) {
    const auto axis = [&](int size) {
      if (size == 1 && least == 1) return WindowAxis{};
      return WindowAxis{Between(least, 5), strides ? Between(1, 2) : 1,
                        dilates ? Between(1, 4) : 1};
    };
    return {axis(net_.shape(x)[1]), axis(net_.shape(x)[2])};
  }

  TensorId Layer(TensorId x, int channels, bool strides = true) {
    const bool dilates = OneIn(6);
    return net_.Convolve(x, {.channels = channels,
                             .window = AnyWindow(x, 1, strides && !dilates, dilates),
                             .activation = AnyActivation()});
  }

  TensorId Function(TensorId x) {
    using enum Unary::Function;
    const int channels = net_.shape(x).back();
    switch (Between(0, 4)) {
      case 0:
        return net_.Map(Binary{Binary::Function::kMultiply}, {x, net_.Map(Unary{kSigmoid}, {x})});
      case 1:
        return net_.Map(Binary{Binary::Function::kPrelu}, {x, net_.Constant({channels}, -1, 1)});
      case 2:
        return net_.Map(Binary{Binary::Function::kAdd}, {x, net_.Constant({channels}, -1, 1)});
      case 3:
        return net_.Map(Pick({Unary{kLeakyRelu, 0.1}, Unary{kClip, -0.5, 2}}), {x});
      default:
        return net_.Map(Unary{Pick({kTanh, kGelu, kHardSwish, kMish, kSoftplus})}, {x});
    }
  }

  TensorId Arithmetic(TensorId x) {
    using enum Binary::Function;
    const int channels = net_.shape(x).back(), kind = Between(0, 3);
    const TensorId source = kind == 0 ? net_.Map(Reduce{Reduce::Function::kMean, {1, 2}}, {x}) : x;
    const TensorId other = Layer(source, kind == 1 ? 1 : channels, false);
    const Binary binary{Pick({kAdd, kAdd, kSubtract, kMultiply, kMaximum, kMinimum}),
                        AnyActivation()};
    return net_.Map(binary, {x, other});
  }

  TensorId Rearranged(TensorId x) {
    const Shape shape = net_.shape(x);
    const int kind = Between(0, 3), axis = OneIn(2) ? 3 : 2;
    if (kind == 0) return net_.Map(Concatenate{3}, {x, Layer(x, Pick({8, 16, 5}), false)});
    if (kind == 1) {
      Pad pad{Shape(4, 0), Shape(4, 1)};
      Shape padded = shape;
      padded[axis] += pad.before[axis] = Between(0, 3);
      padded[axis] += Between(1, 3);
      return net_.Move(pad, x, padded);
    }
    Slice slice{Shape(4, 0), Shape(4, 1), shape};
    slice.begin[axis] = std::min(axis == 3 ? Pick({0, 3, 8}) : Between(0, 2), shape[axis] - 1);
    slice.step[axis] = Between(1, 2);
    slice.size[axis] = DivideUp(shape[axis] - slice.begin[axis], slice.step[axis]);
    return net_.Move(slice, x, slice.size);
  }

  TensorId Enlarged(TensorId x) {
    const int factor = Pick({2, 2, 4}), channels = net_.shape(x).back();
    if (OneIn(2)) {
      const int down = OneIn(4) ? 1 : factor;
      return net_.Enlarge(x, down, factor, OneIn(2));
    }
    const bool depthwise = OneIn(3);
    const int kernel = Between(factor, 2 * factor);
    return net_.Spread(x, depthwise ? channels : Between(1, 24), kernel, factor, depthwise);
  }

  TensorId Step(TensorId x) {
    const Shape shape = net_.shape(x);
    const int channels = shape.back();
    switch (Between(0, 9)) {
      case 0:
        return Layer(x, Between(1, 70));
      case 1:
        return net_.Convolve(x, {.channels = channels * (channels < 20 ? Between(1, 2) : 1),
                                 .window = AnyWindow(x, 1, true, false),
                                 .depthwise = true,
                                 .activation = AnyActivation()});
      case 2:
        if (channels % 2 == 0) return net_.Convolve(x, {.channels = 2 * Between(1, 20)}, 2);
        return net_.Pool(AveragePool{AnyWindow(x, 1, true, false), AnyActivation(), OneIn(2)}, x,
                         Padding::kSame);
      case 3:
        return net_.Pool(MaxPool{AnyWindow(x, 2, true, false)}, x, Padding::kSame);
      case 4:
        return shape[1] * shape[2] < 300 ? Enlarged(x) : Function(x);
      case 5:
        return Rearranged(x);
      case 6:
      case 7:
        return Arithmetic(x);
      default:
        return Function(x);
    }
  }

  FloatNetwork net_;
};

}  // namespace

Graph RandomFloatNetwork(uint64_t seed, int steps) { return FloatSteps(seed).Build(steps); }

}  // namespace rocket
