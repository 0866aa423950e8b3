// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/windows.h"

#include <algorithm>

#include "userspace/frontends/convolution.h"

namespace rocket::onnx {
namespace {

Shape Sizes(Call& call, std::string_view attribute, size_t count, int otherwise) {
  const Shape sizes = ToShape(call.List(attribute));
  Require(sizes.empty() || sizes.size() == count, "its {} has {} values, not {}", attribute,
          sizes.size(), count);
  for (const int size : sizes) Require(size >= 0, "its {} holds {}", attribute, size);
  return sizes.empty() ? Shape(count, otherwise) : sizes;
}

}  // namespace

void RefuseAmbiguous(const char* what) {
  Fail(ErrorKind::kUnsupported, "ONNX and ONNX Runtime disagree on {}", what);
}

WindowGeometry ReadWindow(Call& call, const Shape& input, const Shape& kernel, bool transposed) {
  WindowGeometry result{.output = input};
  const size_t axes = kernel.size();
  Require(axes > 0 && input.size() == axes + 2, "its window has {} axes, and its input shape {}",
          axes, Describe(input));
  const Shape strides = Sizes(call, "strides", axes, 1),
              dilations = Sizes(call, "dilations", axes, 1),
              pads = Sizes(call, "pads", 2 * axes, 0),
              extra = Sizes(call, "output_padding", axes, 0);
  // Some exporters put the batch and the channels in front.
  const Shape wanted = ToShape(call.List("output_shape"));
  Require(wanted.empty() || wanted.size() == axes || wanted.size() == axes + 2,
          "its output_shape has {} values, not {}", wanted.size(), axes);
  const std::string_view mode = call.Text("auto_pad", "NOTSET");
  const bool same = mode == "SAME_UPPER" || mode == "SAME_LOWER";
  const Shape declared = ToShape(call.List("kernel_shape"));
  Require(declared.empty() || declared == kernel, "its kernel_shape is not that of its weights");
  Require(mode == "NOTSET" || mode.empty() || std::ranges::all_of(pads, std::logical_not()),
          "it has both pads and auto_pad");
  Require(same || mode == "NOTSET" || mode == "VALID" || mode.empty(), "its auto_pad is unknown");
  for (size_t i = 0; i < axes; ++i) {
    WindowAxis& axis =
        result.axes.emplace_back(WindowAxis{kernel[i], strides[i], dilations[i], pads[i]});
    Validate(axis);
    int& after = result.after.emplace_back(pads[i + axes]);
    const int64_t inputs = input[i + 2], padding = int64_t{pads[i]} + after;
    int64_t outputs = 0;
    if (transposed) {
      const int64_t whole = (inputs - 1) * axis.stride + axis.span() + extra[i];
      outputs = same ? inputs * axis.stride : whole - padding;
      if (!wanted.empty()) outputs = wanted[wanted.size() - axes + i];
      if (same && wanted.empty() && whole < outputs)
        RefuseAmbiguous("auto_pad with a kernel smaller than its stride");
      if (same || !wanted.empty())
        axis.pad = ToSize((std::max<int64_t>(whole - outputs, 0) + (mode != "SAME_UPPER")) / 2);
      Require(outputs > 0, "its output has a size of {}", outputs);
    } else if (same) {
      outputs = ApplyPadding(Padding::kSame, inputs, axis);
      const bool pools = call.node().type.ends_with("Pool");
      if (pools && axis.span() > axis.kernel) RefuseAmbiguous("auto_pad with a dilated pool");
      if (pools && axis.Overhang(inputs, outputs) < -1)
        RefuseAmbiguous("auto_pad with a kernel smaller than its stride");
      if (mode == "SAME_LOWER") axis.pad = std::max<int64_t>(axis.Overhang(inputs, outputs), 0);
      after = std::max<int64_t>(axis.Overhang(inputs, outputs), 0);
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
  // The sizes of a shape that passes this can be multiplied.
  Validate(Tensor{"its output", DataType::kInt8, result.output});
  return result;
}

WindowGeometry ReadConvolution(Call& call, bool transposed) {
  const Shape weights = call.ShapeOf(call.In(1));
  Require(weights.size() >= 3 && call.Has(1), "its weights have shape {}", Describe(weights));
  return ReadWindow(call, call.ShapeOf(call.In(0)), {weights.begin() + 2, weights.end()},
                    transposed);
}

int ReadGroups(Call& call) {
  const int groups = ToSize(call.Integer("group", 1));
  Require(groups > 0, "it has {} groups", groups);
  return groups;
}

Value WindowRows(Call& call, const Value& input, const WindowGeometry& geometry, int groups,
                 const OptionalValue& filling) {
  Builder& builder = call.builder();
  TensorId id = call.InOrder(call.Numeric(input), ChannelsLast(input.rank()));
  std::optional<TensorId> element;
  if (filling) element = call.InOrder(call.Numeric(*filling), filling->order);
  for (size_t axis = geometry.axes.size(); axis > 0; --axis) {
    id = AppendUnfolded(builder, id, axis, geometry.axes[axis - 1], geometry.output[axis + 1],
                        groups, element);
  }
  const Shape matrix = Flattened(builder[id].shape, input.rank() - 1);
  const Order order = PlainOrder(3);
  const Tensor rows = call.Like(id, {matrix[0], groups, matrix[1] / groups}, order);
  return RowsByGroup(call, call.Apply(Reshape{}, {id}, rows, order, input.real));
}

Value RowsByGroup(Call& call, const Value& rows) {
  const Composer c(call);
  return c.Size(rows, 1) == 1 ? c.Squeeze(rows, 1) : c.MoveAxis(rows, 1, 0);
}

Value WeightRows(Call& call, const Value& weights, int groups) {
  const Composer c(call);
  Shape shape = Flattened(c.ShapeOf(weights), 1);
  Require(shape[0] % groups == 0, "{} output channels do not make {} groups", shape[0], groups);
  if (groups > 1) shape = {groups, shape[0] / groups, shape[1]};
  return c.Reshape(c.MoveAxis(weights, 1, -1), shape);
}

Value FeatureMapOf(Call& call, const Value& product, const WindowGeometry& geometry) {
  const Composer c(call);
  const bool grouped = product.rank() == 3;
  Shape shape = geometry.output;
  shape.erase(shape.begin() + 1);
  shape.push_back(c.Size(product, -1) * (grouped ? c.Size(product, 0) : 1));
  return c.MoveAxis(c.Reshape(grouped ? c.MoveAxis(product, 0, 1) : product, shape), -1, 1);
}

Value ByChannel(Call& call, const Value& list, int rank) {
  Require(rank >= 2, "its input has no channel axis");
  Shape shape(rank - 1, 1);
  shape[0] = call.Held(list).elements();
  return Composer(call).Reshape(list, shape);
}

}  // namespace rocket::onnx
