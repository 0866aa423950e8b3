// SPDX-License-Identifier: MIT
// ONNX's operators that have weights or a window.
#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/graph/validate.h"
#include "userspace/import/onnx/call.h"

namespace rocket::onnx {
namespace {

Shape Sizes(Call& call, std::string_view attribute, size_t count, int otherwise) {
  const Shape sizes = ToShape(call.List(attribute));
  Require(sizes.empty() || sizes.size() == count, "its {} has {} values, not {}", attribute,
          sizes.size(), count);
  return sizes.empty() ? Shape(count, otherwise) : sizes;
}

struct Sliding {
  Window window;
  Shape output;                 // ONNX's, with the input's channels.
  bool passes_padding = false;  // A window ends beyond the padding.
};

// The spatial axes come after the batch and the channels.
Sliding Slide(Call& call, const Shape& kernel, bool transposed = false) {
  Sliding result{.output = call.ShapeOf(call.In(0))};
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
      if (same) axis.pad = (std::max<int64_t>(whole - outputs, 0) + (mode == "SAME_LOWER")) / 2;
    } else if (same) {
      outputs = ApplyPadding(Padding::kSame, inputs, axis);
      if (mode == "SAME_LOWER") axis.pad = std::max<int64_t>(axis.Overhang(inputs, outputs), 0);
    } else if (const int64_t room = inputs + padding - axis.span(); room >= 0) {
      outputs = room / axis.stride + 1;
      const bool one_more = call.Integer("ceil_mode", 0) != 0 && room % axis.stride != 0 &&
                            outputs * axis.stride < inputs + axis.pad;
      outputs += one_more;
      result.passes_padding |= one_more;
    }
    result.output[i + 2] = ToShape({outputs})[0];
  }
  return result;
}

// Gives `conv` its constants, and returns its input. The weights are input 1, whose axes are taken
// in `order` and then seen as `shape`; its `output_axis` runs over the output channels. The bias is
// input 2.
TensorId Weigh(Call& call, Convolution& conv, const Order& input_order, int output_axis,
               const std::vector<int>& order, const Shape& shape, double factor = 1,
               double bias_factor = 1) {
  Builder& builder = call.builder();
  const Value& source = call.In(1);
  const Tensor& held = call.Constant(source);
  Require(call.In(0).real && source.real, "its input and weights must be floats");
  TensorId input = call.Laid(call.In(0), input_order);
  const int channels = held.shape[output_axis];
  std::vector<double> biases = call.Has(2) ? call.Reals(2) : std::vector<double>();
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
    Store<float>(weights.data, at, Load<float>(weights.data, at) * factor);
  }
  if (!quantised && builder[input].type != DataType::kFloat32) {
    input = builder.Append(Convert{}, {input},
                           {builder[input].name, DataType::kFloat32, builder[input].shape});
  }
  if (!biases.empty()) {
    Tensor bias{call.Held(call.In(2)).name,
                quantised ? DataType::kInt32 : DataType::kFloat32,
                {channels},
                {},
                Bytes(4 * biases.size())};
    for (int channel = 0; channel < channels; ++channel) {
      double value = biases[channel] * bias_factor;
      if (quantised) {
        value = std::round(
            value / (builder[input].quantization.scale() * weights.quantization.scale(channel)));
        Require(std::abs(value) <= 0x1p31, "its bias is too large for its scales");
      }
      StoreReal(bias, bias.data, channel, value);
    }
    conv.bias = builder.Add(std::move(bias));
  }
  conv.weights = builder.Add(std::move(weights));
  return input;
}

void Convolve(Call& call) {
  const Shape weights = call.Constant(call.In(1)).shape;
  Require(weights.size() >= 3, "its weights have shape {}", Describe(weights));
  Sliding sliding = Slide(call, {weights.begin() + 2, weights.end()});
  const int rank = weights.size(), groups = ToShape({call.Integer("group", 1)})[0];
  const bool depthwise = groups > 1 && groups == sliding.output[1] && weights[1] == 1;
  Convolution conv{
      .window = sliding.window, .depthwise = depthwise, .groups = depthwise ? 1 : groups};
  const Order order = ChannelsLast(rank);
  std::vector<int> axes = Arranged(PlainOrder(rank), order);
  Shape shape = {weights[0], conv.window.y.kernel, conv.window.x.kernel, weights[1]};
  if (depthwise) {
    std::swap(axes.front(), axes.back());
    std::swap(shape.front(), shape.back());
  }
  const TensorId input = Weigh(call, conv, order, 0, axes, shape);
  sliding.output[1] = weights[0];
  call.Return(call.Apply(conv, {input}, call.Floats(sliding.output, order), order, true));
}

void ConvolveTransposed(Call& call) {
  const Shape weights = call.Constant(call.In(1)).shape;
  if (weights.size() != 4 || call.Integer("group", 1) != 1 ||
      call.Find("output_shape") != nullptr) {
    Fail(ErrorKind::kUnsupported, "it must have two axes, one group and no output_shape");
  }
  Sliding sliding = Slide(call, {weights[2], weights[3]}, true);
  Convolution conv{.window = sliding.window};
  const Order order = ChannelsLast(4);
  const TensorId input =
      Weigh(call, conv, order, 1, {1, 2, 3, 0}, {weights[1], weights[2], weights[3], weights[0]});
  sliding.output[1] = weights[1];
  const Tensor output = call.Floats(sliding.output, order);
  call.Return(
      call.Wrap(call.builder().AppendTransposedConvolution(conv, input, output), order, true));
}

// Gemm, and MatMul, which has none of its attributes.
void Multiply(Call& call) {
  if (!call.In(1).constant || call.In(1).rank() != 2 || call.Integer("transA", 0) != 0) {
    Fail(ErrorKind::kUnsupported,
         "only a product with a constant matrix on the right is supported");
  }
  const Shape weights = call.ShapeOf(call.In(1));
  const int units = call.Integer("transB", 0) != 0 ? 0 : 1;
  Shape shape = call.ShapeOf(call.In(0));
  Require(!shape.empty(), "its input is a scalar");
  if (call.Has(2) && call.ShapeOf(call.In(2)).size() > 1 && call.ShapeOf(call.In(2))[0] > 1) {
    Fail(ErrorKind::kUnsupported, "its bias has more than one row");
  }
  const Order order = PlainOrder(shape.size());
  Convolution conv{};
  const TensorId input = Weigh(call, conv, order, units, {units, 1 - units},
                               {weights[units], 1, 1, weights[1 - units]}, call.Float("alpha", 1),
                               call.Float("beta", 1));
  shape.back() = weights[units];
  call.Return(call.Apply(conv, {input}, call.Floats(shape, order), order, true));
}

void Pool(Call& call, bool largest) {
  const Sliding sliding = Slide(call, ToShape(call.List("kernel_shape")));
  const Order order = ChannelsLast(call.In(0).rank());
  const TensorId input = call.Laid(call.In(0), order);
  if (largest) {
    return call.Return(call.Apply(MaxPool{sliding.window}, {input},
                                  call.Like(input, sliding.output, order), order, call.In(0).real));
  }
  Require(call.In(0).real, "its input must be floats");
  bool counts = call.Integer("count_include_pad", 0) != 0;
  if (counts && sliding.passes_padding) {
    if (!std::ranges::all_of(call.List("pads"), std::logical_not())) {
      Fail(ErrorKind::kUnsupported, "ceil_mode is not supported together with padding that counts");
    }
    counts = false;
  }
  call.Return(call.Apply(AveragePool{sliding.window, Activation::kNone, counts}, {input},
                         call.Floats(sliding.output, order), order, true));
}

Resize::Axis ScaleAxis(Call& call, double inputs, double outputs, double scale, bool linear) {
  const bool old = call.context().opset < 11 || call.node().type == "Upsample";
  const std::string_view mode =
      call.Text("coordinate_transformation_mode", old ? "asymmetric" : "half_pixel");
  Resize::Axis axis{0, 1 / scale};
  if (mode == "align_corners") {
    axis.step = outputs > 1 ? (inputs - 1) / (outputs - 1) : 0;
  } else if (mode == "half_pixel" || mode == "pytorch_half_pixel") {
    if (mode == "half_pixel" || outputs > 1) axis.origin = axis.step / 2 - 0.5;
  } else if (mode != "asymmetric") {
    Fail(ErrorKind::kUnsupported, "the coordinate mode {} is not supported", ImportName(mode));
  }
  if (linear) return axis;
  // Keeps a position that is exactly a half or a whole on its proper side.
  constexpr double kNudge = 0x1p-24;
  const std::map<std::string_view, double> shifts = {{"floor", kNudge},
                                                     {"ceil", 1 - kNudge},
                                                     {"round_prefer_floor", 0.5 - kNudge},
                                                     {"round_prefer_ceil", 0.5 + kNudge}};
  const auto shift = shifts.find(call.Text("nearest_mode", old ? "floor" : "round_prefer_floor"));
  Require(shift != shifts.end(), "its nearest_mode is unknown");
  axis.origin += shift->second;
  return axis;
}

void Scale(Call& call) {
  const Value& value = call.In(0);
  const Shape in = call.ShapeOf(value);
  const std::string_view mode = call.Text("mode", "nearest");
  if (in.size() != 4 || (mode != "nearest" && mode != "linear") ||
      call.Integer("antialias", 0) != 0 || call.Find("axes") != nullptr ||
      call.Text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    Fail(ErrorKind::kUnsupported,
         "only plain nearest and linear resizing of four dimensions is supported");
  }
  std::vector<double> scales;
  Shape out = call.Has(3) ? ToShape(call.Integers(3)) : Shape();
  if (const Attribute* listed = call.Find("scales")) {
    scales.assign(listed->floats.begin(), listed->floats.end());
  } else if (out.empty()) {
    scales = call.Reals(call.inputs() > 2 ? 2 : 1);
  }
  Require(scales.size() + out.size() == 4, "it needs four scales or four sizes");
  for (size_t i = 0; i < 4; ++i) {
    if (scales.size() == i) scales.push_back(1.0 * out[i] / in[i]);
    const double size = std::floor(static_cast<float>(scales[i]) * static_cast<float>(in[i]));
    Require(scales[i] > 0 && size < INT32_MAX, "its scale along axis {} is {}", i, scales[i]);
    if (out.size() == i) out.push_back(size);
  }
  // Models that were converted from TensorFlow may resize NHWC.
  const Order order = scales[1] == 1 ? ChannelsLast(4) : PlainOrder(4);
  const auto axis = [&](int held) {
    const int i = Arranged(PlainOrder(4), order)[held];
    return ScaleAxis(call, in[i], out[i], scales[i], mode == "linear");
  };
  const TensorId input = call.Laid(value, order);
  const bool blends = mode == "linear" && value.real;
  call.Return(call.Apply(Resize{mode == "linear", axis(1), axis(2)}, {input},
                         blends ? call.Floats(out, order) : call.Like(input, out, order), order,
                         value.real));
}

}  // namespace

void AddLayers(Handlers& handlers) {
  handlers.insert({{"AveragePool", [](Call& call) { Pool(call, false); }},
                   {"Conv", Convolve},
                   {"ConvTranspose", ConvolveTransposed},
                   {"Gemm", Multiply},
                   {"MatMul", Multiply},
                   {"MaxPool", [](Call& call) { Pool(call, true); }},
                   {"Resize", Scale},
                   {"Upsample", Scale}});
}

}  // namespace rocket::onnx
