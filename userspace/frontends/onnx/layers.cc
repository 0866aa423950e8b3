// SPDX-License-Identifier: MIT
// ONNX's operators that have weights or a window.
#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

Shape Sizes(Call& call, std::string_view attribute, size_t count, int otherwise) {
  const Shape sizes = ToShape(call.List(attribute));
  Require(sizes.empty() || sizes.size() == count, "its {} has {} values, not {}", attribute,
          sizes.size(), count);
  return sizes.empty() ? Shape(count, otherwise) : sizes;
}

[[noreturn]] void RefuseAmbiguous(const char* what) {
  Fail(ErrorKind::kUnsupported, "ONNX and ONNX Runtime disagree on {}", what);
}

struct WindowGeometry {
  Window window;
  Shape output;                 // This is in ONNX's order, with the input's channels.
  bool passes_padding = false;  // A window ends beyond the padding.
};

// The spatial axes come after the batch and the channels.
WindowGeometry ReadWindow(Call& call, const Shape& kernel, bool transposed = false) {
  WindowGeometry result{.output = call.ShapeOf(call.In(0))};
  const size_t axes = kernel.size();
  if (axes != 1 && axes != 2)
    Fail(ErrorKind::kUnsupported, "its window has {} axes, not 1 or 2", axes);
  Require(result.output.size() == axes + 2, "its input has shape {}", Describe(result.output));
  const Shape strides = Sizes(call, "strides", axes, 1),
              dilations = Sizes(call, "dilations", axes, 1),
              pads = Sizes(call, "pads", 2 * axes, 0),
              extra = Sizes(call, "output_padding", axes, 0);
  const std::string_view mode = call.Text("auto_pad", "NOTSET");
  const bool same = mode == "SAME_UPPER" || mode == "SAME_LOWER";
  const Shape declared = ToShape(call.List("kernel_shape"));
  Require(declared.empty() || declared == kernel, "its kernel_shape is not that of its weights");
  Require(mode == "NOTSET" || mode.empty() || std::ranges::all_of(pads, std::logical_not()),
          "it has both pads and auto_pad");
  Require(same || mode == "NOTSET" || mode == "VALID" || mode.empty(), "its auto_pad is unknown");
  for (size_t i = 0; i < axes; ++i) {
    WindowAxis& axis = i + 1 == axes ? result.window.x : result.window.y;
    axis = {kernel[i], strides[i], dilations[i], pads[i]};
    Validate(axis);
    const int64_t inputs = result.output[i + 2], padding = int64_t{pads[i]} + pads[i + axes];
    int64_t outputs = 0;
    if (transposed) {
      const int64_t whole = (inputs - 1) * axis.stride + axis.span() + extra[i];
      outputs = same ? inputs * axis.stride : whole - padding;
      if (same && whole < outputs)
        RefuseAmbiguous("auto_pad with a kernel smaller than its stride");
      if (same) axis.pad = (whole - outputs + (mode == "SAME_LOWER")) / 2;
    } else if (same) {
      outputs = ApplyPadding(Padding::kSame, inputs, axis);
      if (call.node().type.ends_with("Pool") && axis.Overhang(inputs, outputs) < -1)
        RefuseAmbiguous("auto_pad with a kernel smaller than its stride");
      if (mode == "SAME_LOWER") axis.pad = std::max<int64_t>(axis.Overhang(inputs, outputs), 0);
    } else {
      const int64_t room = inputs + padding - axis.span();
      outputs = std::max<int64_t>(room + axis.stride, 0) / axis.stride;
      const bool one_more = call.Integer("ceil_mode", 0) != 0 && room > -axis.stride &&
                            room % axis.stride != 0 && outputs * axis.stride < inputs + axis.pad;
      if (one_more && mode == "VALID") RefuseAmbiguous("ceil_mode with auto_pad=VALID");
      outputs += one_more;
      result.passes_padding |= one_more;
      Require(outputs > 0, "its window of {} is larger than its padded input of {}", axis.span(),
              inputs + padding);
    }
    result.output[i + 2] = ToSize(outputs);
  }
  return result;
}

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
  if (call.float_type() != DataType::kFloat32) Fail(ErrorKind::kUnsupported, "it is of doubles");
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

void ImportConv(Call& call) {
  const Shape weights = call.Constant(call.In(1)).shape;
  Require(weights.size() >= 3, "its weights have shape {}", Describe(weights));
  WindowGeometry geometry = ReadWindow(call, {weights.begin() + 2, weights.end()});
  const int rank = weights.size(), groups = ToSize(call.Integer("group", 1));
  const bool depthwise = groups > 1 && groups == geometry.output[1] && weights[1] == 1;
  Convolution conv{
      .window = geometry.window, .depthwise = depthwise, .groups = depthwise ? 1 : groups};
  const Order order = ChannelsLast(rank);
  std::vector<int> axes = Arranged(PlainOrder(rank), order);
  Shape shape = {weights[0], conv.window.y.kernel, conv.window.x.kernel, weights[1]};
  if (depthwise) {
    std::swap(axes.front(), axes.back());
    std::swap(shape.front(), shape.back());
  }
  const TensorId input = AttachWeights(call, conv, order, 0, axes, shape);
  geometry.output[1] = weights[0];
  call.Return(call.Apply(conv, {input}, call.Floats(geometry.output, order), order, true));
}

void ImportConvTranspose(Call& call) {
  const Shape weights = call.Constant(call.In(1)).shape;
  if (weights.size() != 4) Fail(ErrorKind::kUnsupported, "its window must have two axes");
  WindowGeometry geometry = ReadWindow(call, {weights[2], weights[3]}, true);
  Convolution conv{.window = geometry.window};
  const Order order = ChannelsLast(4);
  const TensorId input = AttachWeights(call, conv, order, 1, {1, 2, 3, 0},
                                       {weights[1], weights[2], weights[3], weights[0]});
  geometry.output[1] = weights[1];
  const Tensor output = call.Floats(geometry.output, order);
  call.Return(
      call.Wrap(call.builder().AppendTransposedConvolution(conv, input, output), order, true));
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

void ImportPool(Call& call, bool largest) {
  const WindowGeometry geometry = ReadWindow(call, ToShape(call.List("kernel_shape")));
  const Order order = ChannelsLast(call.In(0).rank());
  const TensorId input = call.InOrder(call.In(0), order);
  if (largest) {
    return call.Return(call.Apply(MaxPool{geometry.window}, {input},
                                  call.Like(input, geometry.output, order), order,
                                  call.In(0).real));
  }
  Require(call.In(0).real, "its input must be floats");
  bool counts = call.Integer("count_include_pad", 0) != 0;
  if (counts && geometry.passes_padding) {
    if (!std::ranges::all_of(call.List("pads"), std::logical_not())) {
      Fail(ErrorKind::kUnsupported, "ceil_mode is not supported together with padding that counts");
    }
    counts = false;
  }
  call.Return(call.Apply(AveragePool{geometry.window, Activation::kNone, counts}, {input},
                         call.Floats(geometry.output, order), order, true));
}

}  // namespace

void AddLayers(Handlers& handlers) {
  const auto pool = [](bool largest) { return [=](Call& call) { ImportPool(call, largest); }; };
  handlers.insert({
      {"AveragePool",
       {pool(false), 1,
        "auto_pad ceil_mode count_include_pad dilations=1 kernel_shape pads strides"}},
      {"Conv", {ImportConv, 3, "auto_pad dilations group kernel_shape pads strides"}},
      {"ConvTranspose",
       {ImportConvTranspose, 3,
        "auto_pad dilations group=1 kernel_shape output_padding pads strides"}},
      {"Gemm", {ImportGemm, 3, "alpha beta transA transB"}},
      {"MatMul", {ImportGemm, 2}},
      {"MaxPool",
       {pool(true), 1, "auto_pad ceil_mode dilations=1 kernel_shape pads storage_order strides"}},
  });
}

}  // namespace rocket::onnx
