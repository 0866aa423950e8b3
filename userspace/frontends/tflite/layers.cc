// SPDX-License-Identifier: MIT
// TFLite's convolutions, products, pools and resizing.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "userspace/frontends/convolution.h"
#include "userspace/frontends/tflite/call.h"

namespace rocket::tflite {
namespace {

// Sets the window's padding, and returns the shape of its results.
Shape PlaceWindow(Padding padding, Window& window, const Shape& in, int channels) {
  Require(in.size() == 4, "its input and output need four dimensions");
  Require(in[1] > 0 && in[2] > 0, "its input has no pixels");
  Validate(window.y);
  Validate(window.x);
  return {in[0], ApplyPadding(padding, in[1], window.y), ApplyPadding(padding, in[2], window.x),
          channels};
}

// The weights are always input 1. A loop's steps share them, so they are prepared only once.
TensorId WeightsOf(Call& call, int axis, bool in_float) {
  const Tensor given = call.In(1);
  if (!in_float && given.rank() != 2) return call.Id(1);
  auto& known = call.scope().weights;
  const std::tuple key{call.Id(1), axis, in_float};
  if (known.contains(key)) return known.at(key);
  Tensor weights = in_float ? Dequantised(call.DynamicRangeWeights(1), axis) : call[call.Id(1)];
  if (given.rank() == 2) weights.shape = {given.shape[0], 1, 1, given.shape[1]};
  return known.emplace(key, call.builder().Add(std::move(weights))).first->second;
}

// Returns the real values of an integer bias, whose unit is the input's step times the weights'.
TensorId RealBias(Call& call, size_t index, double step) {
  const Tensor bias = call[call.Id(index)], weights = call.In(1);
  if (IsFloat(bias.type)) return call.Id(index);
  // Weights of 16 bits have become floats already, and left their scales behind.
  if (!weights.quantised()) return call.builder().Add(Dequantised(bias, 0));
  const std::vector<int64_t> values = call.IntegersOf(index);
  const size_t scales = weights.quantization.scales.size();
  Require(scales == 1 || scales == values.size(), "it has {} scales for {} biases", scales,
          values.size());
  return call.Constant(DataType::kFloat32, bias.shape,
                       [&](size_t i) { return values[i] * step * weights.quantization.scale(i); });
}

Convolution ConvolutionWithWeights(Call& call, size_t input, size_t bias, int rank,
                                   bool depthwise = false) {
  const Tensor weights = call.In(1);
  const int axis = depthwise ? 3 : 0;
  Require(weights.rank() == rank && !weights.empty(),
          "its weights need {} dimensions, none of them 0", rank);
  Require(weights.quantization.scales.size() <= 1 || call.ScaleAxis(1) == axis,
          "its weights have scales along axis {}, not for each output channel", call.ScaleAxis(1));
  call.RequireOutputType(call.Id(input));
  const bool hybrid = call.In(input).type == DataType::kFloat32 && weights.quantised();
  Convolution conv{WeightsOf(call, axis, hybrid),
                   {},
                   call.options().window,
                   depthwise,
                   call.options().activation};
  const float step = call.node().inputs[input].step;
  if (call.Has(bias)) conv.bias = step == 0 ? call.Id(bias) : RealBias(call, bias, step);
  if (rank == 4) {
    conv.window.y.kernel = weights.shape[1];
    conv.window.x.kernel = weights.shape[2];
  }
  return conv;
}

void ImportConv(Call& call) {
  const bool depthwise = call.code() == Builtin::DEPTHWISE_CONV_2D;
  Convolution conv = ConvolutionWithWeights(call, 0, 2, 4, depthwise);
  const Shape shape = PlaceWindow(call.options().padding, conv.window, call.In(0).shape,
                                  call.In(1).shape[depthwise ? 3 : 0]);
  if (!depthwise) conv.groups = std::max(call.In(0).channels() / call.In(1).channels(), 1);
  call.Emit(conv, {call.Id(0)}, shape);
}

// The weights are [depth, height, width, input channels, output channels].
void ImportConv3D(Call& call) {
  const auto& own = call.Own<VolumeOptions>();
  const Shape in = call.In(0).shape, kernel = call.In(1).shape;
  Require(in.size() == 5 && kernel.size() == 5 && !call.In(0).empty() && !call.In(1).empty(),
          "its input and weights need five dimensions, none of them 0");
  Builder& builder = call.builder();
  WindowAxis z{kernel[0], own.stride_z(), own.dilation_z()};
  Validate(z);
  const int frames = ApplyPadding(call.options().padding, in[1], z);
  Convolution conv{builder.Reshaped(builder.Transposed(call.Id(1), {4, 1, 2, 0, 3}),
                                    {kernel[4], kernel[1], kernel[2], kernel[0] * kernel[3]}),
                   {},
                   call.options().window,
                   false,
                   call.options().activation};
  if (call.Has(2)) conv.bias = call.Id(2);
  conv.window.y.kernel = kernel[1];
  conv.window.x.kernel = kernel[2];
  Shape out =
      PlaceWindow(call.options().padding, conv.window, {in[0], in[2], in[3], in[4]}, kernel[4]);
  out.insert(out.begin() + 1, frames);
  Require(ElementCount(out) > 0, "its kernel is larger than its input");
  call.RequireOutputType(call.Id(0));
  call.Return(AppendConvolution3d(builder, conv, z, call.Id(0), call.Out(out)));
}

// Its padding is that of the convolution that would make its input from its output.
void EmitTransposed(Call& call, Convolution conv, Padding padding, size_t input,
                    const Shape& shape) {
  const Tensor output = call.Out(shape);
  Validate(output);
  const Shape source = PlaceWindow(padding, conv.window, shape, call.In(1).channels());
  Require(source == call.In(input).shape, "an output of {} comes from an input of {}, not {}",
          Describe(shape), Describe(source), Describe(call.In(input).shape));
  call.Return(call.builder().AppendTransposedConvolution(conv, call.Id(input), output));
}

void ImportTransposeConv(Call& call) {
  const Convolution conv = ConvolutionWithWeights(call, 2, 3, 4);
  EmitTransposed(call, conv, call.options().padding, 2, ToShape(call.IntegersOf(0, 4)));
}

// MediaPipe's options are three ints: 1 for SAME or 2 for VALID, and the strides across and down.
void ImportTransposeBias(Call& call) {
  const ByteView bytes = call.node().custom_options;
  const int padding = bytes.size() >= 12 ? Load<int32_t>(bytes, 0) : 0;
  Require(padding == 1 || padding == 2, "its options are damaged");
  Convolution conv = ConvolutionWithWeights(call, 0, 2, 4);
  conv.window.x.stride = Load<int32_t>(bytes, 4);
  conv.window.y.stride = Load<int32_t>(bytes, 8);
  const Shape in = call.In(0).shape;
  Require(in.size() == 4, "its input needs four dimensions");
  const auto spread = [&](int64_t size, const WindowAxis& axis) {
    return ToSize((size - 1) * axis.stride + (padding == 1 ? axis.stride : axis.kernel));
  };
  EmitTransposed(
      call, conv, padding == 1 ? Padding::kSame : Padding::kValid, 0,
      {in[0], spread(in[1], conv.window.y), spread(in[2], conv.window.x), call.In(1).shape[0]});
}

// Converters also write a fully connected layer for a product of two activations.
void EmitProductWithBias(Call& call, TensorId input) {
  const Activation activation = call.options().activation;
  const std::vector<TensorId> operands = {input, call.Id(1)};
  if (!call.Has(2) && activation == Activation::kNone) return call.Emit(MatMul{true}, operands);
  const float step =
      call.In(0).quantised() ? call.In(0).quantization.scale() : call.node().inputs[0].step;
  const TensorId bias =
      call.Has(2) ? RealBias(call, 2, step) : call.Scalar(DataType::kFloat32, 0.0);
  call.RequireOutputType(input);
  call.EmitAnyType(Binary{Binary::Function::kAdd, activation},
                   {call.Step(MatMul{true}, operands, DataType::kFloat32), bias});
}

void ImportFullyConnected(Call& call) {
  Require(call.In(1).rank() == 2 && !call.In(1).empty(),
          "its weights need 2 dimensions, none of them 0");
  Shape shape = call.In(0).shape;
  if (!call.options().keeps_dimensions || shape.empty())
    shape = WithOpenSizeFilled({-1, call.In(1).shape[1]}, call.In(0).elements());
  const TensorId input = call.builder().Reshaped(call.Id(0), shape);
  if (!call.IsConstant(1) || (call.Has(2) && !call.IsConstant(2) && IsFloat(call.In(1).type)))
    return EmitProductWithBias(call, input);
  Convolution conv = ConvolutionWithWeights(call, 0, 2, 2);
  conv.matrix = true;
  shape.back() = call.In(1).shape[0];
  call.Emit(conv, {input}, shape);
}

void ImportBatchMatmul(Call& call) {
  Require(call.In(0).rank() >= 2 && call.In(1).rank() >= 2, "its inputs are no matrices");
  TensorId left = call.Id(0), right = call.Id(1);
  if (call.options().flip_left) {
    std::vector<int> order(call.In(0).rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order.end()[-2]);
    left = call.builder().Transposed(left, order);
  }
  const bool hybrid = call.In(0).type == DataType::kFloat32 && call.In(1).quantised();
  if (call[right].constant() && (hybrid || call.In(1).quantization.scales.size() > 1)) {
    right = call.builder().Add(
        Dequantised(hybrid ? call.DynamicRangeWeights(1) : call[right], call.ScaleAxis(1)));
  }
  const Shape a = call[left].shape, b = call.In(1).shape, right_batch(b.begin(), b.end() - 2);
  const Shape batch = BroadcastShape({a.begin(), a.end() - 2}, right_batch);
  const auto matrices = [&](int rows, int columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  if (ElementCount(right_batch) != 1) {
    left = call.builder().Broadcast(left, matrices(a.end()[-2], a.back()));
    right = call.builder().Broadcast(right, matrices(b.end()[-2], b.back()));
  }
  call.Emit(MatMul{call.options().flip_right}, {left, right});
}

template <typename Pool>
void ImportPool(Call& call) {
  Pool pool{call.options().window, call.options().activation};
  const Shape shape =
      PlaceWindow(call.options().padding, pool.window, call.In(0).shape, call.In(0).channels());
  call.Emit(pool, {call.Stored(0)}, shape);
}

void ImportL2Pool(Call& call) {
  AveragePool pool{call.options().window};
  const Shape shape =
      PlaceWindow(call.options().padding, pool.window, call.In(0).shape, call.In(0).channels());
  const TensorId x = call.Real(0), squares = call.Step(Binary{Binary::Function::kMultiply}, {x, x});
  const TensorId mean =
      call.builder().Append(pool, {squares}, {call.Out({}).name, DataType::kFloat32, shape});
  // A root is never negative, so only the activation's upper bound matters.
  const Unary clip{Unary::Function::kClip, 0,
                   static_cast<float>(Activate(call.options().activation, HUGE_VAL))};
  call.Emit(clip, {call.Step(Unary{Unary::Function::kSqrt}, {mean})});
}

// The sum of squares over neighbouring channels is a pool over a view that has them as its width.
void ImportResponseNorm(Call& call) {
  using Function = Binary::Function;
  const auto& own = call.Own<ResponseOptions>();
  Require(own.radius() >= 0 && !call.In(0).empty(), "its radius is negative, or its input empty");
  Builder& builder = call.builder();
  const TensorId x = call.Real(0);
  const int channels = call[x].channels(), radius = std::min(own.radius(), channels - 1);
  const TensorId squares =
      builder.Reshaped(call.Step(Binary{Function::kMultiply}, {x, x}),
                       WithOpenSizeFilled({1, -1, channels, 1}, call[x].elements()));
  const int taps = ToSize(2 * int64_t{radius} + 1);
  const AveragePool pool{{{}, {taps, 1, 1, radius}}, Activation::kNone, true};
  TensorId scale =
      builder.Reshaped(builder.Append(pool, {squares}, call[squares].Like()), call.In(0).shape);
  for (const auto& [function, operand] : {std::pair{Function::kMultiply, own.alpha() * taps},
                                          {Function::kAdd, own.bias()},
                                          {Function::kPower, -own.beta()}})
    scale = call.Step(Binary{function}, {scale, call.Scalar(DataType::kFloat32, operand)});
  call.Emit(Binary{Function::kMultiply}, {x, scale});
}

// The format leaves the precision open, and a last bit can change the result. So the nearest
// element is found in float32, as LiteRT's reference kernel finds it.
Resize::Axis ResizeAxis(Call& call, int inputs, int outputs) {
  const int corners = call.options().align_corners && outputs > 1;
  const double step = 1.0 * (inputs - corners) / (outputs - corners);
  if (call.code() == Builtin::RESIZE_BILINEAR)
    return {call.options().half_pixel ? step / 2 - 0.5 : 0, step};
  call.builder().Spend(sizeof(int) * size_t{1} * outputs);
  Resize::Axis axis{0, 0};
  for (int i = 0; i < outputs; ++i) {
    const float position = (i + (call.options().half_pixel ? 0.5f : 0)) * static_cast<float>(step);
    axis.picks.push_back(std::min<double>(
        call.options().align_corners ? std::round(position) : std::floor(position), inputs - 1));
  }
  return axis;
}

void ImportResize(Call& call) {
  const Shape in = call.In(0).shape, size = ToShape(call.IntegersOf(1, 2));
  Require(in.size() == 4, "its input needs four dimensions");
  Require(std::min({in[1], in[2], size[0], size[1]}) > 0, "a height or a width is not positive");
  const Tensor output = call.Out({in[0], size[0], size[1], in[3]});
  Validate(output);
  call.Emit(Resize{call.code() == Builtin::RESIZE_BILINEAR, ResizeAxis(call, in[1], size[0]),
                   ResizeAxis(call, in[2], size[1])},
            {call.Stored(0)}, output.shape);
}

}  // namespace

void AddLayers(Handlers& handlers) {
  handlers.custom["Convolution2DTransposeBias"] = {1, 3, ImportTransposeBias};
  // clang-format off
  handlers.builtin.insert({
      {Builtin::AVERAGE_POOL_2D, {3, 1, ImportPool<AveragePool>}},
      {Builtin::BATCH_MATMUL, {5, 2, ImportBatchMatmul}},
      {Builtin::CONV_2D, {8, 3, ImportConv}},
      {Builtin::CONV_3D, {1, 3, ImportConv3D}},
      {Builtin::DEPTHWISE_CONV_2D, {7, 3, ImportConv}},
      {Builtin::FULLY_CONNECTED, {17, 3, ImportFullyConnected}},
      {Builtin::L2_POOL_2D, {1, 1, ImportL2Pool}},
      {Builtin::LOCAL_RESPONSE_NORMALIZATION, {1, 1, ImportResponseNorm}},
      {Builtin::MAX_POOL_2D, {3, 1, ImportPool<MaxPool>}},
      {Builtin::RESIZE_BILINEAR, {4, 2, ImportResize}},
      {Builtin::RESIZE_NEAREST_NEIGHBOR, {4, 2, ImportResize}},
      {Builtin::TRANSPOSE_CONV, {5, 4, ImportTransposeConv}},
  });
  // clang-format on
}

}  // namespace rocket::tflite
