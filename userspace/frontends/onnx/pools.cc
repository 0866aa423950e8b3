// SPDX-License-Identifier: MIT
// ONNX's pools, and the operators that undo a window.
#include <algorithm>

#include "userspace/frontends/onnx/windows.h"
#include "userspace/ir/ops/indexing.h"
#include "userspace/ir/ops/resampling.h"

namespace rocket::onnx {
namespace {

// Lists the elements of each window along one of ONNX's axes.
AxisTaps WindowTaps(Call& call, const Value& value, int axis, const WindowAxis& window,
                    int outputs) {
  call.builder().Spend((sizeof(int) + sizeof(double)) * outputs * window.kernel);
  const int inputs = call.ShapeOf(value)[axis];
  AxisTaps taps{value.order[axis]};
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t tap = 0; tap < window.kernel; ++tap) {
      const int64_t at = output * window.stride - window.pad + tap * window.dilation;
      if (at >= 0 && at < inputs) taps.sources.push_back(at);
    }
    taps.ends.push_back(taps.sources.size());
  }
  return taps;
}

WindowGeometry ReadPool(Call& call) {
  return ReadWindow(call, call.ShapeOf(call.In(0)), ToShape(call.List("kernel_shape")));
}

// Whether the pools that the NPU runs can hold the window.
bool IsPlanarPool(Call& call, const WindowGeometry& geometry) {
  const Shape input = call.ShapeOf(call.In(0));
  for (size_t i = 0; i < geometry.axes.size(); ++i) {
    const WindowAxis& axis = geometry.axes[i];
    if (i >= 2 || axis.dilation > 1 || !axis.Touches(input[i + 2], geometry.output[i + 2]))
      return false;
  }
  return true;
}

// Pools the last axis first, so that the first of equal elements is chosen.
void ReturnMaxPoolByAxes(Call& call, const WindowGeometry& geometry, bool indexed) {
  const Composer c(call);
  const Shape shape = c.ShapeOf(call.In(0));
  const int plane = Flattened(shape, 2)[1];
  Value largest = call.In(0);
  OptionalValue indices;
  for (int axis = largest.rank() - 1; axis >= 2; --axis) {
    const Order order = largest.order;
    const bool by_columns = call.Integer("storage_order", 0) != 0;
    const int step =
        by_columns ? ElementCount(std::span(shape).subspan(2, axis - 2)) : Strides(shape)[axis];
    const AxisMaxPool pool{
        WindowTaps(call, largest, axis, geometry.axes[axis - 2], geometry.output[axis]),
        indexed ? step : 0};
    std::vector<TensorId> ids = {call.InOrder(largest, order)};
    if (indices) ids.push_back(call.InOrder(*indices, order));
    std::vector<Tensor> outputs = {call.Like(ids[0], {}, {})};
    outputs[0].shape = call.builder().ShapeOf(pool, ids);
    if (indexed) outputs.push_back({"indices", DataType::kInt64, outputs[0].shape});
    ids = call.builder().AppendMany(pool, ids, outputs);
    largest = call.Wrap(ids[0], order, largest.real);
    if (indexed) indices = call.Wrap(ids[1], order, false);
  }
  call.Return(largest);
  if (!indexed) return;
  Shape planes(shape.size(), 1);
  std::copy_n(shape.begin(), 2, planes.begin());
  call.Return(c.Add(*indices, c.Table(*indices, planes, [&](size_t i) { return i * plane; })));
}

void ImportMaxPool(Call& call) {
  const WindowGeometry geometry = ReadPool(call);
  const auto& outputs = call.node().outputs;
  const bool indexed = outputs.size() > 1 && !outputs[1].empty();
  if (indexed || !IsPlanarPool(call, geometry)) return ReturnMaxPoolByAxes(call, geometry, indexed);
  const Order order = ChannelsLast(call.In(0).rank());
  const TensorId input = call.InOrder(call.In(0), order);
  call.Return(call.Apply(MaxPool{geometry.Planar()}, {input},
                         call.Like(input, geometry.output, order), order, call.In(0).real));
}

Value AveragedByAxes(Call& call, const WindowGeometry& geometry, bool counts_padding) {
  Value value = call.In(0);
  for (int axis = 2; axis < value.rank(); ++axis) {
    const WindowAxis& window = geometry.axes[axis - 2];
    Resample mean{WindowTaps(call, value, axis, window, geometry.output[axis])};
    const int64_t padded =
        int64_t{window.pad} + call.ShapeOf(value)[axis] + geometry.after[axis - 2];
    for (int64_t i = 0; i < geometry.output[axis]; ++i) {
      const int64_t within_padding = DivideUp(padded - i * window.stride, window.dilation);
      mean.weights.resize(mean.taps.ends[i],
                          1.0 / (counts_padding ? std::min<int64_t>(window.kernel, within_padding)
                                                : mean.taps.ends[i] - mean.taps.First(i)));
    }
    value = Resampled(call, value, mean);
  }
  return value;
}

void ImportAveragePool(Call& call) {
  const WindowGeometry geometry = ReadPool(call);
  Require(call.In(0).real, "its input must be floats");
  const bool counts = call.Integer("count_include_pad", 0) != 0;
  const bool dilated = std::ranges::max(geometry.axes, {}, &WindowAxis::dilation).dilation > 1;
  if (counts && geometry.passes_padding && dilated)
    RefuseAmbiguous("ceil_mode with both dilations and count_include_pad");
  // What lies beyond the padding never counts.
  const bool counts_some = counts && geometry.passes_padding &&
                           !std::ranges::all_of(call.List("pads"), std::logical_not());
  if (counts_some || !IsPlanarPool(call, geometry))
    return call.Return(AveragedByAxes(call, geometry, counts));
  const Order order = ChannelsLast(call.In(0).rank());
  const AveragePool pool{geometry.Planar(), Activation::kNone, counts && !geometry.passes_padding};
  call.Return(call.Apply(pool, {call.InOrder(call.In(0), order)},
                         call.Floats(geometry.output, order), order, true));
}

void ImportLpPool(Call& call, bool global) {
  const Composer c(call);
  const double p = call.Integer("p", 2);
  Require(p > 0 && call.In(0).real, "it needs floats, and a positive p");
  const auto raised = [&](const Value& value, double power) {
    return c.Binary(Binary::Function::kPower, value, c.Number(value, power));
  };
  Value sums = raised(c.Unary(Unary::Function::kAbs, call.In(0)), p);
  const WindowGeometry geometry = global ? WindowGeometry() : ReadPool(call);
  for (int axis = 2; axis < sums.rank(); ++axis) {
    sums = global ? c.Sum(sums, {axis})
                  : WindowSums(call, sums, axis, geometry.axes[axis - 2], geometry.output[axis]);
  }
  call.Return(raised(sums, 1 / p));
}

void ImportMaxUnpool(Call& call) {
  const Composer c(call);
  const Value& values = call.In(0);
  const Shape shape =
      call.Has(2)
          ? ToShape(call.Integers(2))
          : ReadWindow(call, c.ShapeOf(values), ToShape(call.List("kernel_shape")), true).output;
  const Order order = PlainOrder(1);
  const auto listed = [&](const Value& value) {
    return call.InOrder(c.Reshape(value, {static_cast<int>(call.Held(value).elements())}), order);
  };
  const std::vector<TensorId> operands = {listed(c.Zeros(values, shape)), listed(call.In(1)),
                                          listed(values)};
  call.Return(c.Reshape(call.Move(Scatter{.axis = 0}, operands, order, values.real), shape));
}

// Each pixel is the sum of the taps of all the windows that cover it.
void ImportCol2Im(Call& call) {
  const Composer c(call);
  const Shape in = c.ShapeOf(call.In(0), 3), image = ToShape(call.Integers(1));
  Shape shape = {in[0], 1};
  shape.insert(shape.end(), image.begin(), image.end());
  const WindowGeometry geometry = ReadWindow(call, shape, ToShape(call.Integers(2)));
  const Shape kernel = geometry.Kernel(), positions = geometry.Positions();
  for (const Shape& sizes : {image, kernel}) Validate(Tensor{"its shape", DataType::kInt8, sizes});
  const int taps = ElementCount(kernel), windows = ElementCount(positions);
  Require(in[1] % taps == 0 && in[2] == windows, "its input of {} is not {} windows of {} taps",
          Describe(in), windows, taps);
  shape[1] = in[1] / taps;
  call.builder().Spend(32 * (ElementCount(image) + size_t{1} * taps * windows));
  std::vector<std::vector<int>> covering(ElementCount(image));
  Coordinates tap(kernel.size()), position(kernel.size());
  for (int t = 0; t < taps; ++t, NextCoordinates(tap, kernel)) {
    for (int w = 0; w < windows; ++w, NextCoordinates(position, positions)) {
      int64_t pixel = 0;
      for (size_t i = 0; i < image.size() && pixel >= 0; ++i) {
        const WindowAxis& axis = geometry.axes[i];
        const int64_t at = int64_t{position[i]} * axis.stride + tap[i] * axis.dilation - axis.pad;
        pixel = at >= 0 && at < image[i] ? pixel * image[i] + at : -1;
      }
      if (pixel >= 0) covering[pixel].push_back(t * windows + w);
    }
  }
  const Value columns = c.Reshape(call.In(0), {shape[0], shape[1], taps * windows});
  Resample sum{{columns.order[2]}};
  for (const std::vector<int>& sources : covering) {
    sum.taps.sources.insert(sum.taps.sources.end(), sources.begin(), sources.end());
    sum.taps.ends.push_back(sum.taps.sources.size());
  }
  sum.weights.assign(sum.taps.sources.size(), 1);
  call.Return(c.Reshape(CastTo(call, Resampled(call, columns, sum), call.TypeOf(columns)), shape));
}

}  // namespace

Value Resampled(Call& call, const Value& value, const Resample& resample) {
  const TensorId input = call.InOrder(call.Numeric(value), value.order);
  Tensor output = call.Floats({}, {});
  output.type = value.real ? call.TypeOf(value) : DataType::kFloat64;
  output.shape = call.builder().ShapeOf(resample, {input});
  return call.Apply(resample, {input}, std::move(output), value.order, true);
}

Value WindowSums(Call& call, const Value& value, int axis, const WindowAxis& window, int outputs) {
  Resample sum{WindowTaps(call, value, axis, window, outputs)};
  sum.weights.assign(sum.taps.sources.size(), 1);
  return Resampled(call, value, sum);
}

void AddPools(Handlers& handlers) {
  const auto lp = [](bool global) { return [=](Call& call) { ImportLpPool(call, global); }; };
  handlers.insert({
      {"AveragePool",
       {ImportAveragePool, 1,
        "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"}},
      {"Col2Im", {ImportCol2Im, 3, "dilations pads strides"}},
      {"GlobalLpPool", {lp(true), 1, "p"}},
      {"LpPool", {lp(false), 1, "auto_pad ceil_mode dilations kernel_shape p pads strides"}},
      {"MaxPool",
       {ImportMaxPool, 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
        2}},
      {"MaxUnpool", {ImportMaxUnpool, 3, "kernel_shape pads strides"}},
  });
}

}  // namespace rocket::onnx
