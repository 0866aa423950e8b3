// SPDX-License-Identifier: MIT
// Seeded operators of every kind that has a fast kernel. Only tests use this.
#pragma once

#include <numeric>

#include "userspace/base/random.h"
#include "userspace/cpu/compute.h"

namespace rocket::cpu {

// One operator, whose inputs all have data.
struct OperatorCase {
  Graph graph;
  // A float may be off by this, and by a few of its last bits. With 0 the bytes must be equal.
  double tolerance = 0;
};

class RandomOperators {
 public:
  using Maker = OperatorCase (RandomOperators::*)();

  explicit RandomOperators(uint64_t seed) : random_(seed) {}

  OperatorCase Convolutions() {
    const bool depthwise = OneIn(3);
    const int groups = !depthwise && OneIn(4) ? Between(2, 3) : 1;
    const int depth = OneIn(6) ? Between(64, 90) : Between(1, 20), inputs = depth * groups;
    const int channels =
        depthwise ? inputs * (OneIn(4) ? 2 : 1) : groups * Between(1, OneIn(6) ? 80 : 20);
    Shape in{Between(1, 2), Size(), Size(), inputs}, out = in;
    out[3] = channels;
    Convolution conv{.window = RandomWindow(in, out, true),
                     .depthwise = depthwise,
                     .activation = AnyActivation(),
                     .groups = groups};
    const DataType type = RealType();
    const TensorId input = Input(type, in);
    conv.weights = Input(type == kFloat ? type : EightBit(),
                         {depthwise ? 1 : channels, conv.window.y.kernel, conv.window.x.kernel,
                          depthwise ? channels : depth},
                         false);
    Quantization& steps = graph_.tensors[conv.weights].quantization;
    for (int c = 1; type != kFloat && c < channels; ++c) {
      steps.scales.push_back(steps.scales[0] / Between(1, 9));
      steps.zero_points.push_back(steps.zero_points[0] + Between(-3, 3));
    }
    if (!OneIn(4)) conv.bias = Input(kFloat, {channels}, false);
    return Finish(conv, {input}, OneIn(5) ? RealType() : type, out, type == kFloat ? 3e-4 : 0);
  }

  OperatorCase Pools() {
    Shape in{Between(1, 2), Size(), Size(), Between(1, 40)}, out = in;
    Window window{{.kernel = in[1]}, {.kernel = in[2]}};
    out[1] = out[2] = 1;
    if (!OneIn(4)) window = RandomWindow(in, out, false);
    const DataType type = RealType();
    if (OneIn(2))
      return Finish(MaxPool{window, AnyActivation()}, {Input(type, in)}, type, out, kFine);
    return Finish(AveragePool{window, AnyActivation(), OneIn(2)}, {Input(type, in)}, type, out,
                  kFine);
  }

  OperatorCase Resizes() {
    const Shape in{Between(1, 2), Size(), Size(), Between(1, 12)},
        out{in[0], Size(), Size(), in[3]};
    const auto axis = [&](int i) {
      return Resize::Axis{-0.25 * Between(0, 2), 1.0 * in[i] / out[i]};
    };
    const bool linear = OneIn(2);
    return Finish(Resize{linear, axis(1), axis(2)}, {Input(RealType(), in)}, RealType(), out,
                  linear ? kFine : 0);
  }

  OperatorCase Products() {
    const int batch = Between(1, 3), rows = OneIn(3) ? Between(1, 2) : Between(1, 60);
    const int depth = Between(1, 100), columns = Between(1, 70), matrices = OneIn(2) ? batch : 1;
    const bool transposed = OneIn(2);
    const Shape right =
        transposed ? Shape{matrices, columns, depth} : Shape{matrices, depth, columns};
    return Finish(MatMul{transposed},
                  {Input(RealType(), {batch, rows, depth}), Input(RealType(), right)}, RealType(),
                  {batch, rows, columns}, 1e-4);
  }

  OperatorCase Attentions() {
    const int heads = Between(1, 3), rows = Between(1, 40), tokens = Between(1, 40);
    const int depth = Between(1, 20), size = Between(1, 20), keyed = OneIn(4) ? 1 : heads;
    const bool transposed = OneIn(2);
    const DataType type = RealType();
    std::vector<TensorId> inputs{
        Input(type, {heads, rows, depth}),
        Input(type, transposed ? Shape{keyed, tokens, depth} : Shape{keyed, depth, tokens}),
        Input(type, {OneIn(4) ? 1 : heads, tokens, size}, false)};
    if (OneIn(2)) inputs.push_back(Input(kFloat, Narrowed({heads, rows, tokens})));
    return Finish(Attention{0.25f, transposed}, inputs, type, {heads, rows, size}, 1e-4);
  }

  OperatorCase Softmaxes() {
    const Shape shape = AnyShape();
    std::vector<TensorId> inputs{Input(RealType(), shape)};
    if (OneIn(3)) inputs.push_back(Input(kFloat, Narrowed(shape)));
    return Finish(Softmax{Between(-4, 8) * 0.7f, Between(-1, shape.size() - 1)}, inputs, RealType(),
                  shape, kFine);
  }

  OperatorCase Norms() {
    const Shape shape = AnyShape();
    Norm norm{OneIn(2), OneIn(4) ? 0 : 1e-5f};
    for (int c = 0; c < shape.back(); ++c)
      norm.gamma.push_back(Real()), norm.beta.push_back(Real());
    // Some rows have a large mean, and some have squares that no float holds.
    offset_ = OneIn(4) ? 1e4 : 0;
    spread_ = OneIn(4) ? std::ldexp(1.0, Between(-100, 100)) : 1;
    return Finish(norm, {Input(norm.epsilon == 0 ? kFloat : RealType(), shape)}, RealType(), shape,
                  1e-5);
  }

  OperatorCase Reductions() {
    const Shape in = AnyShape();
    Shape out = in;
    if (OneIn(4)) {
      const ArgMax arg_max{Between(0, in.size() - 1), OneIn(2), OneIn(2)};
      out[arg_max.axis] = 1;
      return Finish(arg_max, {Input(AnyType(), in)}, DataType::kInt64, out);
    }
    Reduce reduce{OneIn(5) ? Reduce::Function::kLogSumExp
                           : static_cast<Reduce::Function>(Between(0, 3))};
    for (size_t axis = 0; axis < in.size(); ++axis) {
      if (OneIn(2)) reduce.axes.push_back(axis), out[axis] = 1;
    }
    const double tolerance = reduce.function == Reduce::Function::kSum ? 3e-4 : kFine;
    return Finish(reduce, {Input(RealType(), in)}, RealType(), out, tolerance);
  }

  OperatorCase Rankings() {
    Shape shape = AnyShape();
    const DataType type = AnyType();
    const int axis = Between(0, shape.size() - 1);
    const TensorId input = Input(type, shape);
    shape[axis] = OneIn(2) ? 1 : Between(1, shape[axis]);
    OperatorCase top = Finish(TopK{axis, shape[axis], OneIn(2), OneIn(2)}, {input}, type, shape);
    top.graph.tensors.back().quantization = top.graph.tensors[input].quantization;
    top.graph.operators[0].outputs.push_back(top.graph.Add({"indices", DataType::kInt32, shape}));
    return top;
  }

  OperatorCase Functions() {
    const int last = SavedNames(Unary::Function()).size() - 1;
    const Unary unary{static_cast<Unary::Function>(Between(0, last)), Real(), Real()};
    const Shape shape = AnyShape();
    spread_ = std::ldexp(1.0, OneIn(4) ? Between(-130, 125) : Between(-4, 6));
    using enum Unary::Function;
    // These are small by cancellation, or far out in a tail, where no last bits can be promised.
    constexpr Unary::Function kCancelling[] = {kGelu, kGeluTanh, kSine, kCosine};
    const DataType type = RealType();
    return Finish(unary, {Input(type, shape)}, type, shape,
                  std::ranges::count(kCancelling, unary.function) > 0 ? 5e-7 : 1e-35);
  }

  OperatorCase Arithmetic() {
    using enum Binary::Function;
    const auto function = static_cast<Binary::Function>(Between(0, static_cast<int>(kLessOrEqual)));
    const bool compares = function >= kEqual, integers = OneIn(4) && !Binary{function}.Divides();
    const DataType type = !integers ? RealType() : kPlain[Between(0, 2)];
    const Shape shape = AnyShape(), first = Narrowed(shape);
    const bool raises = function == kPower && OneIn(2);
    const Shape second = raises ? Shape() : Narrowed(shape);
    const std::vector<TensorId> inputs{Input(type, first), Input(type, second)};
    if (raises && type == kFloat)
      graph_.tensors[1].data = ToBytes(std::vector{1.0f * Between(2, 3)});
    return Finish(Binary{function, compares ? Activation::kNone : AnyActivation()}, inputs,
                  compares ? DataType::kBool : type, BroadcastShape(first, second),
                  integers || compares ? 0 : 1e-35);
  }

  OperatorCase Conversions() {
    const Shape shape = AnyShape();
    spread_ = OneIn(3) ? std::ldexp(1.0, Between(0, 66)) : 1;
    if (OneIn(3)) return Finish(Cast{}, {Input(AnyType(), shape)}, AnyType(), shape);
    if (OneIn(2)) return Finish(Convert{}, {Input(AnyType(), shape)}, AnyType(), shape);
    const DataType type = AnyType();
    return Finish(
        Where{},
        {Input(DataType::kBool, Narrowed(shape)), Input(type, shape), Input(type, Narrowed(shape))},
        type, shape);
  }

  OperatorCase Selections() {
    const Shape in = AnyShape();
    const int rank = in.size(), kind = Between(0, 2);
    const DataType type = AnyType(), result = OneIn(5) ? AnyType() : type;
    const TensorId input = Input(type, in);
    if (kind == 0) {
      std::vector<int> order(rank);
      std::iota(order.begin(), order.end(), 0);
      for (int i = 1; i < rank; ++i) std::swap(order[i], order[Between(0, i)]);
      return Finish(Transpose{order}, {input}, result,
                    Transformed(order, [&](int i) { return in[i]; }));
    }
    if (kind == 1) {
      Slice slice;
      for (const int size : in) {
        const int begin = OneIn(2) ? 0 : Between(0, size - 1), step = OneIn(2) ? 1 : Between(-2, 3);
        const int most = step == 0 ? 5 : (step > 0 ? size - 1 - begin : begin) / std::abs(step) + 1;
        slice.begin.push_back(begin), slice.step.push_back(step);
        slice.size.push_back(OneIn(2) ? most : Between(1, most));
      }
      return Finish(slice, {input}, result, slice.size);
    }
    const int axis = Between(0, rank - 1), count = Between(1, 4);
    const Gather gather{axis, Between(1, rank - axis), Between(0, axis)};
    Tensor indices{"indices", DataType::kInt32, Shape(in.begin(), in.begin() + gather.batch_axes)};
    indices.shape.push_back(count * gather.depth);
    indices.data = Generate(indices, [&](size_t i) {
      const int size = in[axis + i % gather.depth];
      return Between(-size, size - 1);
    });
    return Finish(gather, {input, graph_.Add(indices)}, result, gather.ShapeFor(in, {count}));
  }

  OperatorCase Extensions() {
    Shape in = AnyShape(), out = in;
    const DataType type = AnyType();
    std::vector<TensorId> inputs{Input(type, in)};
    if (OneIn(3)) {
      const int axis = Between(0, in.size() - 1);
      for (int more = Between(0, 2); more > 0; --more) {
        out[axis] += in[axis] = Between(1, 9);
        inputs.push_back(Input(type, in));
      }
      return Finish(Concatenate{axis}, inputs, type, out);
    }
    Pad pad{.value = 1.0f * Between(0, 2)};
    for (int& size : out) {
      const bool kept = OneIn(2);
      pad.before.push_back(kept ? 0 : Between(-2, 3)), pad.step.push_back(kept ? 1 : Between(1, 2));
      if (!kept) size = std::max(1, size * pad.step.back() + Between(-3, 4));
    }
    if (OneIn(2))
      return Finish(BorderPad{static_cast<BorderPad::Mode>(Between(0, 3)), pad.before}, inputs,
                    type, out);
    if (OneIn(2)) inputs.push_back(Input(type, {}));
    return Finish(pad, inputs, type, out);
  }

  OperatorCase AlongOneAxis() {
    Shape shape = AnyShape();
    const int axis = Between(0, shape.size() - 1), size = shape[axis];
    const DataType type = OneIn(2) ? kFloat : AnyType();
    const TensorId input = Input(type, shape);
    if (OneIn(3)) {
      return Finish(Cumulative{Reduce::Function::kSum, axis, OneIn(2), OneIn(2)}, {input}, type,
                    shape, type == kFloat ? 1e-35 : 0);
    }
    if (type == kFloat && OneIn(2)) {
      shape[axis] = 1;
      return Finish(Reduce{Reduce::Function::kLogSumExp, {axis}}, {input}, type, shape, kFine);
    }
    for (int& one : shape) one = OneIn(2) ? one : Between(1, one);
    shape[axis] = Between(1, 2 * size);
    Tensor indices{"indices", OneIn(2) ? DataType::kInt32 : DataType::kInt64, shape};
    indices.data = Generate(indices, [&](size_t) { return Between(-size, size - 1); });
    return Finish(GatherElements{axis}, {input, graph_.Add(indices)}, type, shape);
  }

  static constexpr std::pair<const char*, Maker> kFamilies[] = {
      {"convolutions", &RandomOperators::Convolutions},
      {"pools", &RandomOperators::Pools},
      {"resizes", &RandomOperators::Resizes},
      {"products", &RandomOperators::Products},
      {"attentions", &RandomOperators::Attentions},
      {"softmaxes", &RandomOperators::Softmaxes},
      {"norms", &RandomOperators::Norms},
      {"reductions", &RandomOperators::Reductions},
      {"rankings", &RandomOperators::Rankings},
      {"functions", &RandomOperators::Functions},
      {"arithmetic", &RandomOperators::Arithmetic},
      {"conversions", &RandomOperators::Conversions},
      {"selections", &RandomOperators::Selections},
      {"extensions", &RandomOperators::Extensions},
      {"along one axis", &RandomOperators::AlongOneAxis}};

 private:
  static constexpr DataType kFloat = DataType::kFloat32;
  static constexpr DataType kPlain[] = {DataType::kInt32, DataType::kInt64, DataType::kBool,
                                        DataType::kInt16};
  static constexpr double kFine = 2e-6;

  int Between(int low, int high) { return random_.Between(low, high); }
  bool OneIn(int count) { return Between(1, count) == 1; }
  float Real() { return 4 * random_.Fraction() - 2; }
  int Size() { return OneIn(4) ? 1 : Between(1, OneIn(8) ? 24 : 9); }
  DataType EightBit() { return OneIn(2) ? DataType::kInt8 : DataType::kUint8; }
  DataType RealType() { return OneIn(3) ? EightBit() : kFloat; }
  DataType AnyType() { return OneIn(3) ? kPlain[Between(0, 3)] : RealType(); }
  Activation AnyActivation() { return static_cast<Activation>(OneIn(2) ? 0 : Between(1, 3)); }

  // A few shapes are large enough for several threads.
  Shape AnyShape() {
    if (OneIn(100)) return {Between(2, 3), Between(250, 300), Between(250, 300)};
    Shape shape(Between(1, 4));
    for (int& size : shape) size = Between(1, 6);
    shape[Between(0, shape.size() - 1)] = Between(1, 70);
    return shape;
  }

  // Returns a shape that can be broadcast to `shape`.
  Shape Narrowed(Shape shape) {
    for (int& size : shape) size = OneIn(3) ? 1 : size;
    if (OneIn(3)) shape.erase(shape.begin());
    return shape;
  }

  Window RandomWindow(const Shape& in, Shape& out, bool dilates) {
    const auto axis = [&](int i) {
      WindowAxis along{Between(1, 4), Between(1, 2), dilates && OneIn(4) ? Between(2, 3) : 1};
      const bool fits = in[i] >= along.span();
      out[i] = ApplyPadding(fits && OneIn(2) ? Padding::kValid : Padding::kSame, in[i], along);
      return along;
    };
    return {axis(1), axis(2)};
  }

  Tensor Typed(DataType type, const Shape& shape) {
    Tensor tensor{fmt::format("tensor {}", graph_.tensors.size()), type, shape};
    if (!IsEightBit(type)) return tensor;
    const float scale = OneIn(2) ? 1.0f / 64 : 0.01 + 0.02 * random_.Fraction();
    tensor.quantization = {{scale}, {RangeOf(type).min + Between(100, 150)}, ties_to_even_};
    return tensor;
  }

  // A third of the cases have a few odd values in the inputs that may hold them.
  TensorId Input(DataType type, const Shape& shape, bool may_be_odd = true) {
    Tensor tensor = Typed(type, shape);
    const float odd[] = {NAN, 0.0f, -0.0f, HUGE_VALF, -HUGE_VALF};
    const int spacing = tensor.elements() / 3 + 2;
    if (type == kFloat) {
      tensor.data = Generate(tensor, [&](size_t) -> double {
        if (may_be_odd && odd_ && OneIn(spacing)) return odd[Between(0, 4)];
        return offset_ + Real() * spread_;
      });
    } else if (IsEightBit(type) || (type != DataType::kBool && OneIn(2))) {
      tensor.data = random_.Noise(tensor.bytes());
    } else {
      tensor.data = Generate(tensor, [&](size_t) { return Between(-1, 1); });
    }
    return graph_.Add(std::move(tensor));
  }

  OperatorCase Finish(const OpKind& kind, const std::vector<TensorId>& inputs, DataType type,
                      const Shape& shape, double tolerance = 0) {
    graph_.outputs = {graph_.Combine(kind, inputs, Typed(type, shape))};
    return {std::move(graph_), tolerance};
  }

  Random random_;
  Graph graph_;
  bool ties_to_even_ = OneIn(2), odd_ = OneIn(3);
  double offset_ = 0, spread_ = 1;
};

}  // namespace rocket::cpu
