// SPDX-License-Identifier: MIT
#include "userspace/frontends/convolution.h"

#include <utility>

namespace rocket {
namespace {

// Pads or cuts an axis to just what `outputs` windows span.
TensorId PaddedForWindows(Builder& builder, TensorId input, int axis, const WindowAxis& window,
                          int outputs, std::optional<TensorId> filling = {}) {
  Validate(window);
  Tensor padded = builder[input].Like();
  padded.shape[axis] = ToSize(int64_t{outputs - 1} * window.stride + window.span());
  if (window.pad == 0 && padded.shape == builder[input].shape) return input;
  Pad pad{Shape(padded.rank(), 0), Shape(padded.rank(), 1)};
  pad.before[axis] = window.pad;
  padded.name += "/padded";
  return filling ? builder.AppendPad(pad, input, *filling, std::move(padded))
                 : builder.Append(pad, {input}, std::move(padded));
}

}  // namespace

TensorId AppendConvolution(Builder& builder, Convolution conv, TensorId input, Tensor output) {
  const int rank = output.rank();
  Require(builder[input].rank() == rank && (rank == 3 || rank == 4),
          "its input and output need three or four dimensions");
  for (int axis = 1; axis < rank - 1; ++axis) {
    WindowAxis& window = axis == rank - 2 ? conv.window.x : conv.window.y;
    if (window.Touches(builder[input].shape[axis], output.shape[axis])) continue;
    input = PaddedForWindows(builder, input, axis, window, output.shape[axis]);
    window.pad = 0;
  }
  return builder.Append(conv, {input}, std::move(output));
}

TensorId AppendUnfolded(Builder& builder, TensorId input, int axis, const WindowAxis& window,
                        int outputs, int groups, std::optional<TensorId> filling) {
  Require(groups > 0 && builder[input].channels() % groups == 0,
          "{} channels do not make {} groups", builder[input].channels(), groups);
  input = PaddedForWindows(builder, input, axis, window, outputs, filling);
  if (window.kernel == 1 && window.stride == 1) return input;
  Tensor result = builder[input].Like();
  const std::span<const int> sizes = result.shape;
  const int outer = ElementCount(sizes.first(axis)), depth = result.channels() / groups;
  const int inner = ElementCount(sizes.subspan(axis + 1)) / std::max(depth, 1);
  const Tensor places =
      builder.Filled({"taps", DataType::kInt32, {outputs, window.kernel}}, [&](size_t i) {
        return i / window.kernel * window.stride + i % window.kernel * window.dilation;
      });
  Tensor taps = result;
  taps.shape = {outer, outputs, window.kernel, inner, depth};
  TensorId id = builder.Append(Gather{axis, 1}, {input, builder.Add(places)}, std::move(taps));
  if (inner > 1) id = builder.Transposed(id, {0, 1, 3, 2, 4});
  result.shape[axis] = outputs;
  result.shape.back() = ToSize(int64_t{result.channels()} * window.kernel);
  return builder.Reshaped(id, result.shape);
}

TensorId AppendConvolution3d(Builder& builder, const Convolution& conv, const WindowAxis& depth,
                             TensorId input, Tensor output) {
  Validate(output);
  const Shape shape = output.shape;
  Require(builder[input].rank() == 5 && shape.size() == 5 && builder[input].shape[0] == shape[0],
          "its input and output need five dimensions, and one batch");
  const auto as_planes = [](Shape sizes) {
    sizes[1] *= sizes[0];
    sizes.erase(sizes.begin());
    return sizes;
  };
  input = AppendUnfolded(builder, input, 1, depth, shape[1], conv.groups);
  input = builder.Reshaped(input, as_planes(builder[input].shape));
  output.shape = as_planes(shape);
  return builder.Reshaped(AppendConvolution(builder, conv, input, std::move(output)), shape);
}

}  // namespace rocket
