// SPDX-License-Identifier: MIT
// ONNX's operators that read a feature map at positions which another tensor gives.
#include "userspace/frontends/onnx/windows.h"

namespace rocket::onnx {
namespace {

// Applies an operator that reads and writes channels last. Its other operands are in ONNX's order.
Value Sampled(Call& call, const Operator::Kind& kind, const Value& image,
              const std::vector<Value>& places) {
  Require(image.real, "its input must be floats");
  std::vector<TensorId> operands = {call.InOrder(image, ChannelsLast(image.rank()))};
  for (const Value& value : places)
    operands.push_back(call.InOrder(value, PlainOrder(value.rank())));
  Tensor output = call.Floats({}, {});
  output.type = call.TypeOf(image);
  output.shape = call.builder().ShapeOf(kind, operands);
  return call.Apply(kind, operands, output, ChannelsLast(output.rank()), true);
}

void ImportGridSample(Call& call) {
  using enum GridSample::Mode;
  using enum GridSample::Outside;
  using enum GridSample::Units;
  const std::string_view mode = call.Text("mode", "linear");
  const std::string_view outside = call.Text("padding_mode", "zeros");
  const GridSample sample{mode == "nearest"         ? kNearest
                          : mode.ends_with("cubic") ? kCubic
                                                    : kLinear,
                          outside == "border"       ? kBorder
                          : outside == "reflection" ? kReflection
                                                    : kZeros,
                          call.Integer("align_corners", 0) != 0 ? kCentres : kEdges};
  call.Return(Sampled(call, sample, call.In(0), {call.In(1)}));
}

void ImportAffineGrid(Call& call) {
  const Composer c(call);
  Shape shape = ToShape(call.Integers(1));
  Require(shape.size() >= 3, "its size is {}", Describe(shape));
  const Shape sizes(shape.begin() + 2, shape.end());
  Validate(Tensor{"its grid", DataType::kInt8, sizes});
  const int axes = sizes.size(), points = ElementCount(sizes);
  const std::vector<int64_t> strides = Strides(sizes);
  const bool corners = call.Integer("align_corners", 0) != 0;
  // Each point starts with its coordinate along the last axis, and ends with a 1.
  const Value grid = c.Table(call.In(0), {points, axes + 1}, [&](size_t i) {
    const int axis = axes - 1 - static_cast<int>(i % (axes + 1));
    if (axis < 0) return 1.0;
    const double at = i / (axes + 1) / strides[axis] % sizes[axis];
    return corners ? 2 * at / std::max(sizes[axis] - 1, 1) - 1 : (2 * at + 1) / sizes[axis] - 1;
  });
  shape.erase(shape.begin() + 1);
  shape.push_back(axes);
  call.Return(c.Reshape(c.Product(grid, call.In(0), true), shape));
}

void ImportRoiAlign(Call& call) {
  const std::string_view usual = call.context().opset < 16 ? "output_half_pixel" : "half_pixel";
  const RoiAlign align{ToSize(call.Integer("output_height", 1)),
                       ToSize(call.Integer("output_width", 1)),
                       ToSize(call.Integer("sampling_ratio", 0)),
                       call.Float("spatial_scale", 1),
                       call.Text("coordinate_transformation_mode", usual) == "half_pixel",
                       call.Text("mode", "avg") == "max"};
  call.Return(Sampled(call, align, call.In(0), {call.In(1), call.In(2)}));
}

// Returns where each tap of each window lies without its offset, as [taps, axes, pixels].
Value TapPositions(Call& call, const WindowGeometry& geometry) {
  const Shape kernel = geometry.Kernel(), positions = geometry.Positions();
  const std::vector<int64_t> tap_strides = Strides(kernel), pixel_strides = Strides(positions);
  const int axes = kernel.size(), taps = ElementCount(kernel), pixels = ElementCount(positions);
  return Composer(call).Table(call.In(2), {taps, axes, pixels}, [&](int64_t i) -> double {
    const int a = i / pixels % axes;
    const WindowAxis& axis = geometry.axes[a];
    return i % pixels / pixel_strides[a] % positions[a] * axis.stride - axis.pad +
           i / pixels / axes / tap_strides[a] % kernel[a] * axis.dilation;
  });
}

// The taps are sampled first, which leaves a matrix product.
void ImportDeformConv(Call& call) {
  const Composer c(call);
  const WindowGeometry geometry = ReadConvolution(call);
  Shape shape = c.ShapeOf(call.In(0));
  const int batch = shape[0], channels = shape[1], axes = geometry.axes.size();
  const int groups = ReadGroups(call), sets = ToSize(call.Integer("offset_group", 1));
  Require(call.Has(0) && sets > 0 && channels % sets == 0 && channels % groups == 0,
          "{} channels do not make {} groups and {} groups of offsets", channels, groups, sets);
  const int taps = ElementCount(geometry.Kernel()), pixels = ElementCount(geometry.Positions());
  const int images = shape[0] *= sets, depth = shape[1] /= sets;
  const Value places =
      c.Add(c.Reshape(call.In(2), {images, taps, axes, pixels}), TapPositions(call, geometry));
  const GridSample sample{GridSample::Mode::kLinear, GridSample::Outside::kZeros,
                          GridSample::Units::kPixels};
  // This is [images, depth, pixels, taps].
  Value read =
      Sampled(call, sample, c.Reshape(call.In(0), shape), {c.MoveAxis(c.Reverse(places, 2), 3, 1)});
  if (call.Has(4))
    read = c.Multiply(read, c.MoveAxis(c.Reshape(call.In(4), {images, 1, taps, pixels}), 2, 3));
  const Value by_group = c.Reshape(read, {batch, groups, sets * depth / groups, pixels, taps});
  const Value rows = c.Reshape(c.Permute(by_group, {0, 3, 1, 4, 2}),
                               {batch * pixels, groups, channels / groups * taps});
  const Value result = FeatureMapOf(
      call, c.Product(RowsByGroup(call, rows), WeightRows(call, call.In(1), groups), true),
      geometry);
  call.Return(call.Has(3) ? c.Add(result, ByChannel(call, call.In(3), result.rank())) : result);
}

}  // namespace

void AddSampling(Handlers& handlers) {
  const Handler grid_sample{
      ImportGridSample, 2,
      "align_corners mode=bicubic mode=bilinear mode=cubic mode=linear mode=nearest "
      "padding_mode=border padding_mode=reflection padding_mode=zeros"};
  handlers.insert({
      {"AffineGrid", {ImportAffineGrid, 2, "align_corners"}},
      {"DeformConv",
       {ImportDeformConv, 5, "dilations group kernel_shape offset_group pads strides"}},
      {"GridSample", grid_sample},
      {"RoiAlign",
       {ImportRoiAlign, 3,
        "coordinate_transformation_mode=half_pixel "
        "coordinate_transformation_mode=output_half_pixel "
        "mode=avg mode=max output_height output_width sampling_ratio spatial_scale"}},
  });
}

}  // namespace rocket::onnx
