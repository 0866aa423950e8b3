// SPDX-License-Identifier: MIT
#include "userspace/ir/branching.h"

#include <fmt/core.h>

#include <numeric>

namespace rocket {

Tensor BranchingNetwork::Fresh(const Shape& shape) {
  const float scale = 0.03 + 0.03 * random_.Fraction();
  return Next(shape, {{scale}, {RangeOf(type_).min + random_.Between(90, 160)}});
}

Tensor BranchingNetwork::Next(const Shape& shape, const Quantization& quantization) const {
  return {fmt::format("tensor{}", graph_.tensors.size()), type_, shape, quantization};
}

TensorId BranchingNetwork::Input(const Shape& shape) {
  return graph_.inputs.emplace_back(graph_.Add(Fresh(shape)));
}

TensorId BranchingNetwork::Constant(const Shape& shape) {
  Tensor tensor = Fresh(shape);
  tensor.quantization.scales[0] /= 4;
  tensor.data = random_.Noise(tensor.bytes());
  return graph_.Add(std::move(tensor));
}

TensorId BranchingNetwork::Convolve(TensorId input, const LayerSpec& spec, int groups) {
  Tensor source = graph_.tensors[input].Like();
  source.shape[3] /= groups;
  const int zero_point = source.quantization.zero_point() - RangeOf(type_).min;
  Graph layer =
      SyntheticNetwork(random_.Next(), type_, source.shape, zero_point).Convolve(spec).graph();
  auto conv = layer.operators[0].kind.Get<Convolution>();
  for (float& scale : layer.tensors[conv.weights].quantization.scales) {
    scale *= 1.5 * layer.tensors[0].quantization.scale() / source.quantization.scale();
  }
  conv.groups = groups;
  conv.weights = graph_.Add(layer.tensors[conv.weights]);
  if (conv.bias) conv.bias = graph_.Add(layer.tensors[*conv.bias]);
  Tensor output = layer.tensors.back();
  output.name = Next({}, {}).name;
  return graph_.Apply(conv, input, output);
}

TensorId BranchingNetwork::Pool(TensorId input, bool largest, Window window, Padding padding) {
  Shape pooled = shape(input);
  pooled[1] = ApplyPadding(padding, pooled[1], window.y);
  pooled[2] = ApplyPadding(padding, pooled[2], window.x);
  return largest ? Move(MaxPool{window}, input, pooled)
                 : Move(AveragePool{window, Activation::kNone, true}, input, pooled);
}

TensorId BranchingNetwork::Mean(TensorId input) {
  return graph_.Apply(Reduce{Reduce::Function::kMean, {1, 2}}, input,
                      Fresh({shape(input)[0], 1, 1, shape(input)[3]}));
}

TensorId BranchingNetwork::Join(const std::vector<TensorId>& parts) {
  Shape joined = shape(parts[0]);
  joined[3] = 0;
  for (const TensorId part : parts) joined[3] += shape(part)[3];
  return graph_.Combine(Concatenate{3}, parts, Next(joined, graph_.tensors[parts[0]].quantization));
}

TensorId BranchingNetwork::Channels(TensorId input, int first, int count) {
  Shape part = shape(input);
  part[3] = count;
  return Move(Slice{{0, 0, 0, first}, Shape(4, 1), part}, input, part);
}

TensorId BranchingNetwork::Map(const Operator::Kind& kind, const std::vector<TensorId>& inputs) {
  return graph_.Combine(kind, inputs,
                        Fresh(BroadcastShape(shape(inputs.front()), shape(inputs.back()))));
}

TensorId BranchingNetwork::Move(const Operator::Kind& kind, TensorId input, const Shape& shape) {
  return graph_.Apply(kind, input, Next(shape, graph_.tensors[input].quantization));
}

Graph BranchingNetwork::Finish(std::vector<TensorId> outputs) {
  graph_.outputs = std::move(outputs);
  return std::move(graph_);
}

namespace {

class Grower {
 public:
  explicit Grower(uint64_t seed)
      : random_(seed), net_(random_.Next(), seed % 2 ? DataType::kInt8 : DataType::kUint8) {}

  Graph Run(int steps) {
    const Shape shape = {random_.Between(1, 8) == 1 ? 2 : 1, random_.Between(1, 12),
                         random_.Between(1, 12), AnyChannels()};
    for (int i = random_.Between(1, 2); i > 0; --i) made_.push_back(net_.Input(shape));
    for (int i = 0; i < steps; ++i) made_.push_back(Grow(Recent()));
    std::vector<TensorId> outputs = {made_.back()};
    for (const TensorId id : std::span(made_).first(made_.size() - 1)) {
      if (random_.Between(0, 5) == 0) outputs.push_back(id);
    }
    return net_.Finish(outputs);
  }

 private:
  int AnyChannels() { return random_.Flip() ? 16 * random_.Between(1, 4) : random_.Between(1, 70); }
  TensorId Recent() {
    return made_[made_.size() - random_.Between(1, std::min<int>(made_.size(), 4))];
  }
  Activation AnyActivation() {
    return static_cast<Activation>(random_.Flip() * random_.Between(1, 3));
  }

  // Picks an earlier tensor, perhaps `x` itself, whose first `axes` sizes are those of `x`.
  TensorId Partner(TensorId x, int axes) {
    const Shape shape = net_.shape(x);
    while (true) {
      const TensorId id = made_[random_.Between(0, made_.size() - 1)];
      if (std::equal(shape.begin(), shape.begin() + axes, net_.shape(id).begin())) return id;
    }
  }

  TensorId Layer(TensorId x) {
    const int channels = net_.shape(x)[3], form = random_.Between(0, 5);
    const int groups = form == 0 ? std::gcd(channels, 1 << random_.Between(1, 4)) : 1;
    LayerSpec spec{
        .channels = form == 1 ? channels * (channels < 40 ? random_.Between(1, 3) : 1)
                              : static_cast<int>(RoundUp(AnyChannels(), groups)),
        .window = SquareWindow(random_.Between(1, 3), random_.Between(0, 5) == 0 ? 2 : 1),
        .depthwise = form == 1,
        .weight_zero_point = random_.Flip() ? 128 : random_.Between(0, 255),
        .output_zero_point = random_.Flip() ? 128 : random_.Between(0, 255),
        .scale_spread = random_.Flip() ? 1.0 : 3.0,
        .activation = AnyActivation()};
    if (form == 2) spec.window.y.dilation = spec.window.x.dilation = 2;
    return net_.Convolve(x, spec, groups);
  }

  TensorId Grow(TensorId x) {
    using Two = Binary::Function;
    const Shape shape = net_.shape(x);
    const bool small = ElementCount(shape) < 8000;
    switch (random_.Between(0, 17)) {
      case 0:
      case 1:
        return net_.Map(Binary{random_.Flip() ? Two::kAdd : Two::kSubtract, AnyActivation()},
                        {x, Partner(x, 4)});
      case 2:
        return net_.Map(Binary{Two::kMultiply}, {x, random_.Flip() ? Partner(x, 4) : net_.Mean(x)});
      case 3:
        return net_.Map(Binary{random_.Flip() ? Two::kAdd : Two::kMultiply, AnyActivation()},
                        {x, net_.Constant(random_.Flip() ? Shape{shape[3]} : shape)});
      case 4:
      case 5:
        if (shape[3] > 100) return Layer(x);
        return net_.Join(random_.Flip() ? std::vector{x, Partner(x, 3)}
                                        : std::vector{Partner(x, 3), x, Partner(x, 3)});
      case 6:
      case 7: {
        const int first = random_.Between(0, shape[3] - 1) & (random_.Flip() ? ~15 : ~0);
        const int rest = shape[3] - first;
        return net_.Channels(x, first,
                             random_.Flip() ? std::min(rest, 16) : random_.Between(1, rest));
      }
      case 8:
        return net_.Pool(x, random_.Flip(),
                         SquareWindow(random_.Between(2, 5), random_.Between(1, 2)),
                         Padding::kSame);
      case 9:
        return net_.Map(
            random_.Flip() ? Operator::Kind(Convert{}) : Unary{Unary::Function::kHardSwish}, {x});
      case 10:
        return net_.Map(Binary{Two::kMultiply},
                        {x, net_.Map(Unary{Unary::Function::kSigmoid}, {x})});
      case 11:
        if (!small) return Layer(x);
        return net_.Move(Resize{random_.Flip(), {0, 0.5}, {0, 0.5}}, x,
                         {shape[0], 2 * shape[1], 2 * shape[2], shape[3]});
      case 12:
        return Layer(net_.Move(Pad{{0, 1, 0, 0}, Shape(4, 1)}, x,
                               {shape[0], shape[1] + 1, shape[2] + 1, shape[3]}));
      case 13:
        return net_.Move(Reshape{}, x, {shape[0], shape[2], shape[1], shape[3]});
      default:
        return Layer(x);
    }
  }

  Random random_;
  BranchingNetwork net_;
  std::vector<TensorId> made_;
};

}  // namespace

Graph RandomNetwork(uint64_t seed, int steps) { return Grower(seed).Run(steps); }

}  // namespace rocket
