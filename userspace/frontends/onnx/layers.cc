// SPDX-License-Identifier: MIT
// ONNX's operators that have weights.
#include <algorithm>
#include <cmath>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/frontends/convolution.h"
#include "userspace/frontends/onnx/windows.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

// Gives `conv` its constants, and returns its input. The weights are input 1, whose axes are taken
// in `order` and then seen as `shape`; its `output_axis` runs over the output channels. The bias is
// input 2.
TensorId AttachWeights(Call& call, Convolution& conv, const Order& input_order, int output_axis,
                       const std::vector<int>& order, const Shape& shape, double factor = 1,
                       double bias_factor = 1) {
  Builder& builder = call.builder();
  const Value& source = call.In(1);
  const Tensor& held = call.Constant(source);
  Require(call.In(0).real && source.real, "its input and weights must be floats");
  TensorId input = call.InOrder(call.In(0), input_order);
  const int channels = held.shape[output_axis];
  std::vector<double> biases =
      call.Has(2) && bias_factor != 0 ? call.Reals(2) : std::vector<double>();
  if (biases.size() == 1) biases.resize(channels, biases[0]);
  if (!biases.empty() && biases.size() != static_cast<size_t>(channels)) {
    Fail(ErrorKind::kUnsupported, "its bias has {} values, not {}", biases.size(), channels);
  }

  const bool quantised = builder[input].quantised() && held.quantised() && factor == 1 &&
                         (held.quantization.scales.size() == 1 || source.scale_axis == output_axis);
  Tensor weights = quantised || held.type == DataType::kFloat32
                       ? Transposed(held, order)
                       : Transposed(Dequantised(held, source.scale_axis), order);
  weights.shape = shape;
  for (size_t at = 0; factor != 1 && at < weights.data.size(); at += 4) {
    Store<float>(weights.data.Edit(), at, Load<float>(weights.data, at) * factor);
  }
  if (!quantised && builder[input].type != DataType::kFloat32) {
    input = builder.Append(Convert{}, {input},
                           {builder[input].name, DataType::kFloat32, builder[input].shape});
  }
  if (!biases.empty()) {
    std::vector<float> reals;
    std::vector<int32_t> sums;
    for (int channel = 0; channel < channels; ++channel) {
      const double real = biases[channel] * bias_factor;
      reals.push_back(real);
      // A bias that was quantised for these sums stays so. Its scale was rounded to a float.
      const float unit = builder[input].quantization.scale() * weights.quantization.scale(channel);
      const double sum = std::round(real / unit);
      if (quantised && std::abs(sum) < 0x1p31 &&
          std::abs(real / unit - sum) <= 0x1p-22 * std::abs(sum))
        sums.push_back(sum);
    }
    const bool whole = sums.size() == reals.size();
    conv.bias = builder.Add({call.Held(call.In(2)).name,
                             whole ? DataType::kInt32 : DataType::kFloat32,
                             {channels},
                             {},
                             whole ? ToBytes(sums) : ToBytes(reals)});
  }
  conv.weights = builder.Add(std::move(weights));
  return input;
}

// Whether the weights and any bias can be the constants of a Convolution.
bool HasConstantWeights(Call& call) {
  return call.In(1).constant && (!call.Has(2) || call.In(2).constant) &&
         call.float_type() == DataType::kFloat32;
}

// Convolves input 0 with the weights of input 1, and adds the bias of input 2.
Value Convolved(Call& call, WindowGeometry geometry, int groups) {
  const Shape weights = call.ShapeOf(call.In(1));
  const int rank = weights.size();
  Require(int64_t{weights[1]} * groups == geometry.output[1],
          "its input has {} channels, and its weights {} groups of {}", geometry.output[1], groups,
          weights[1]);
  if (!HasConstantWeights(call) || rank > 5) {
    const Composer c(call);
    const Value rows = WindowRows(call, call.In(0), geometry, groups);
    const Value result =
        FeatureMapOf(call, c.Product(rows, WeightRows(call, call.In(1), groups), true), geometry);
    return call.Has(2) ? c.Add(result, ByChannel(call, call.In(2), rank)) : result;
  }
  const bool volume = rank == 5, depthwise = groups > 1 && weights[1] == 1 && !volume;
  Convolution conv{
      .window = geometry.Planar(), .depthwise = depthwise, .groups = depthwise ? 1 : groups};
  const Order order = ChannelsLast(rank);
  std::vector<int> axes = volume ? Order{0, 3, 4, 2, 1} : Arranged(PlainOrder(rank), order);
  Shape shape = {weights[0], conv.window.y.kernel, conv.window.x.kernel,
                 weights[1] * (volume ? weights[2] : 1)};
  if (depthwise) {
    std::swap(axes.front(), axes.back());
    std::swap(shape.front(), shape.back());
  }
  const TensorId input = AttachWeights(call, conv, order, 0, axes, shape);
  geometry.output[1] = weights[0];
  const Tensor output = call.Floats(geometry.output, order);
  return call.Wrap(volume
                       ? AppendConvolution3d(call.builder(), conv, geometry.axes[0], input, output)
                       : AppendConvolution(call.builder(), conv, input, output),
                   order, true);
}

void ImportConv(Call& call) {
  const WindowGeometry geometry = ReadConvolution(call);
  call.Return(Convolved(call, geometry, ReadGroups(call)));
}

// With a stride of s, every s-th output of a 1-D transposed convolution reads the same taps. So it
// is an ordinary convolution with s times the channels, and multiplies no zeros.
Value TransposedByPhases(Call& call, const WindowGeometry& geometry) {
  const Composer c(call);
  const WindowAxis& axis = geometry.axes[0];
  const int batch = geometry.output[0], inputs = geometry.output[1], length = geometry.output[2];
  const int outputs = c.Size(call.In(1), 1), channels = ToSize(int64_t{axis.stride} * outputs);
  const int taps = DivideUp(axis.kernel, axis.stride), skipped = axis.pad % axis.stride;
  Value weights = call.In(1);
  if (const int missing = taps * axis.stride - axis.kernel; missing > 0)
    weights = Padded(call, weights, {0, 0, 0}, {0, 0, missing}, c.Number(weights, 0));
  weights = c.Reverse(c.Reshape(weights, {inputs, outputs, taps, axis.stride}), 2);
  weights = c.Reshape(c.Permute(weights, {3, 1, 0, 2}), {channels, inputs, taps});
  OptionalValue bias = c.Optional(2);
  if (bias) bias = c.Reshape(Expanded(call, *bias, {axis.stride, outputs}), {channels});
  const int positions = DivideUp(int64_t{skipped} + length, axis.stride);
  Call inner(call.context(), call.node(), {call.In(0), weights, bias});
  const WindowAxis window{.kernel = taps, .pad = taps - 1 - axis.pad / axis.stride};
  const Value phases = Convolved(inner, {{window}, {}, {batch, inputs, positions}}, 1);
  const Value whole = c.Reshape(c.MoveAxis(phases, 1, 2),
                                {batch, ToSize(int64_t{positions} * axis.stride), outputs});
  return c.MoveAxis(c.Part(whole, 1, skipped, length), 2, 1);
}

// Any transposed convolution is an ordinary one, with its kernel reversed, of an input that has
// been spread out with zeros.
Value TransposedBySpreading(Call& call, WindowGeometry geometry, int groups) {
  const Composer c(call);
  Shape shape = c.ShapeOf(call.In(1));
  const int rank = shape.size(), taps = ElementCount(geometry.Kernel());
  Require(shape[0] % groups == 0, "{} channels do not make {} groups", shape[0], groups);
  const Value weights = c.Reshape(call.In(1), {groups, shape[0] / groups, shape[1], taps});
  shape[0] = std::exchange(shape[1], shape[0] / groups) * groups;
  const Value reversed = c.Reshape(c.Reverse(c.MoveAxis(weights, 1, 2), 3), shape);

  Pad pad{Shape(rank, 0), Shape(rank, 1)};
  Shape sizes = geometry.output;
  for (int i = 1; i < rank - 1; ++i) {
    WindowAxis& axis = geometry.axes[i - 1];
    pad.before[i] = axis.span() - 1 - std::exchange(axis.pad, 0);
    pad.step[i] = std::exchange(axis.stride, 1);
    sizes[i + 1] = ToSize(sizes[i + 1] + axis.span() - 1);
  }
  const Order order = ChannelsLast(rank);
  const TensorId input = call.InOrder(call.In(0), order);
  const Value spread = call.Apply(pad, {input}, call.Like(input, sizes, order), order, true);
  Call inner(call.context(), call.node(), {spread, reversed, c.Optional(2)});
  return Convolved(inner, geometry, groups);
}

void ImportConvTranspose(Call& call) {
  WindowGeometry geometry = ReadConvolution(call, true);
  const Shape weights = call.ShapeOf(call.In(1));
  const int groups = ReadGroups(call);
  Require(call.In(0).real && call.In(1).real, "its input and weights must be floats");
  if (groups == 1 && weights.size() == 3 && geometry.axes[0].dilation == 1)
    return call.Return(TransposedByPhases(call, geometry));
  if (groups > 1 || weights.size() != 4 || !HasConstantWeights(call))
    return call.Return(TransposedBySpreading(call, geometry, groups));
  Convolution conv{.window = geometry.Planar()};
  const Order order = ChannelsLast(4);
  const TensorId input = AttachWeights(call, conv, order, 1, {1, 2, 3, 0},
                                       {weights[1], weights[2], weights[3], weights[0]});
  geometry.output[1] = weights[1];
  const Tensor output = call.Floats(geometry.output, order);
  call.Return(
      call.Wrap(call.builder().AppendTransposedConvolution(conv, input, output), order, true));
}

// A depthwise convolution that looks back, into the end of the previous call's input.
void ImportCausalConv(Call& call) {
  const Composer c(call);
  const Shape shape = c.ShapeOf(call.In(0), 3);
  const WindowAxis axis{c.ShapeOf(call.In(1), 3)[2], 1, ToSize(call.Integer("dilation", 1))};
  Validate(axis);
  const int kept = axis.span() - 1;
  const Value past = call.Has(3) ? call.In(3) : c.Zeros(call.In(0), {shape[0], shape[1], kept});
  Require(c.Size(past, -1) == kept, "its past_state has not {} samples", kept);
  const Value whole = Shared(c.Join({past, call.In(0)}, 2));
  Call inner(call.context(), call.node(), {whole, call.In(1), c.Optional(2)});
  const Value sums = call.Has(0) ? Convolved(inner, {{axis}, {}, shape}, shape[1]) : call.In(0);
  const bool plain = call.Text("activation", "none") == "none";
  call.Return(plain ? sums : c.Multiply(sums, c.Unary(Unary::Function::kSigmoid, sums)));
  call.Return(c.Part(whole, 2, shape[2], kept));
}

void ImportGeneralGemm(Call& call) {
  using Function = Binary::Function;
  const auto operand = [&](size_t index, const char* flag) {
    const Value& value = call.In(index);
    return call.Integer(flag, 0) != 0 && value.rank() > 1 ? MatrixTransposed(call, value) : value;
  };
  const auto scaled = [&](const Value& value, const char* factor) {
    const float number = call.Float(factor, 1);
    return number == 1 ? value
                       : Combine(call, Function::kMultiply, value, Scalar(call, value, number));
  };
  const Value left = operand(0, "transA");
  const Value product = scaled(MatrixProduct(call, left, operand(1, "transB")), "alpha");
  const bool adds = call.Has(2) && call.Float("beta", 1) != 0;
  call.Return(adds ? Combine(call, Function::kAdd, product, scaled(call.In(2), "beta")) : product);
}

// This also imports MatMul, which is a Gemm without attributes.
void ImportGemm(Call& call) {
  const bool plain_bias =
      !call.Has(2) ||
      (call.In(2).constant &&
       call.Held(call.In(2)).elements() == static_cast<size_t>(call.Held(call.In(2)).channels()));
  if (!call.In(1).constant || !call.Has(1) || call.In(1).rank() != 2 ||
      call.Integer("transA", 0) != 0 || !plain_bias || call.float_type() != DataType::kFloat32) {
    return ImportGeneralGemm(call);
  }
  const Shape weights = call.ShapeOf(call.In(1));
  const int units = call.Integer("transB", 0) != 0 ? 0 : 1;
  Shape shape = call.ShapeOf(call.In(0));
  Require(!shape.empty(), "its input is a scalar");
  const Order order = PlainOrder(shape.size());
  Convolution conv{.matrix = true};
  const TensorId input = AttachWeights(call, conv, order, units, {units, 1 - units},
                                       {weights[units], 1, 1, weights[1 - units]},
                                       call.Float("alpha", 1), call.Float("beta", 1));
  shape.back() = weights[units];
  call.Return(call.Apply(conv, {input}, call.Floats(shape, order), order, true));
}

// Multiplies each row by the matrices that it selects, as a mixture of experts does.
void ImportGroupedMatMul(Call& call) {
  const Composer c(call);
  const Shape shape = c.ShapeOf(call.In(0), 2);
  const Value rows = c.Reshape(call.In(0), {shape[0], 1, 1, shape[1]});
  const Value& choices = call.In(2);
  const Value product =
      c.Squeeze(c.Product(rows, c.Pick(call.In(1), choices), call.Integer("transB", 0) != 0), 2);
  call.Return(call.Has(3) ? c.Add(product, c.Pick(call.In(3), choices)) : product);
}

}  // namespace

void AddLayers(Handlers& handlers) {
  handlers.insert({
      {"CausalConvWithState",
       {ImportCausalConv, 4, "activation=none activation=silu activation=swish dilation", 2}},
      {"Conv", {ImportConv, 3, "auto_pad dilations group kernel_shape pads strides"}},
      {"ConvTranspose",
       {ImportConvTranspose, 3,
        "auto_pad dilations group kernel_shape output_padding output_shape pads strides"}},
      {"Gemm", {ImportGemm, 3, "alpha beta transA transB"}},
      {"GroupedMatMul", {ImportGroupedMatMul, 4, "transB"}},
      {"MatMul", {ImportGemm, 2}},
  });
}

}  // namespace rocket::onnx
