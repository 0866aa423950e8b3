// SPDX-License-Identifier: MIT
// Resize and Upsample.
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

double Rounded(std::string_view rounding, double position) {
  // A position that is this near to a half counts as a tie.
  constexpr double kHalf = 0.5 + 1e-6;
  if (rounding == "floor") return std::floor(position);
  if (rounding == "ceil") return std::ceil(position);
  if (rounding == "round_prefer_ceil") return std::floor(position + kHalf);
  Require(rounding == "round_prefer_floor", "its nearest_mode is unknown");
  return std::ceil(position - kHalf);
}

// Returns where the outputs along one axis lie in the input.
Resize::Axis Positions(Call& call, bool nearest, int inputs, int outputs, float scale) {
  const bool old = call.context().opset < 11 || call.node().type == "Upsample";
  const std::string_view mode =
      call.Text("coordinate_transformation_mode", old ? "asymmetric" : "half_pixel");
  const bool corners = mode == "align_corners";
  const bool centred = mode == "half_pixel" || (mode == "pytorch_half_pixel" && outputs > 1);
  if (!nearest && corners) return {0, outputs > 1 ? (inputs - 1.0) / (outputs - 1) : 0};
  if (!nearest) return {centred ? 0.5 / scale - 0.5 : 0, 1.0 / scale};

  // ONNX leaves the precision open, and a last bit can move a pick. So this follows the float32
  // arithmetic of ONNX Runtime.
  const auto position = [&](float i) {
    if (corners) return outputs > 1 ? i * (inputs - 1) / (outputs - 1) : 0;
    return centred ? (i + 0.5f) / scale - 0.5f : i / scale;
  };
  const std::string_view rounding = !old        ? call.Text("nearest_mode", "round_prefer_floor")
                                    : scale < 1 ? "ceil"
                                                : "floor";
  call.builder().Spend(sizeof(int) * size_t{1} * outputs);
  Resize::Axis axis{0, 0};
  for (int i = 0; i < outputs; ++i)
    axis.picks.push_back(
        scale == 1 ? i : std::clamp<double>(Rounded(rounding, position(i)), 0, inputs - 1));
  return axis;
}

// Resizes a float constant along one axis, as vision transformers do to their position embeddings.
Tensor Cubic(Call& call, const Tensor& source, int axis, int outputs, const Resize::Axis& along) {
  const double a = call.Float("cubic_coeff_a", -0.75);
  const auto weight = [a](double x) {
    return x <= 1 ? ((a + 2) * x - a - 3) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
  };
  Tensor result = source.Like();
  result.shape[axis] = outputs;
  Require(std::abs(along.origin) + std::abs(along.step) <= INT32_MAX,
          "its scale is no usable number");
  const int64_t step = Strides(source.shape)[axis], inputs = source.shape[axis];
  return call.builder().Filled(result, [&](int64_t i) {
    const double position = along.origin + i / step % outputs * along.step;
    double sum = 0;
    for (int tap = -1; tap <= 2; ++tap) {
      const double at = std::floor(position) + tap;
      const int64_t nearest = std::clamp<double>(at, 0, inputs - 1);
      const int64_t index = (i / step / outputs * inputs + nearest) * step + i % step;
      sum += weight(std::abs(at - position)) * Load<float>(source.data, 4 * index);
    }
    return sum;
  });
}

void ImportResize(Call& call) {
  const Value& value = call.In(0);
  const Shape in = call.ShapeOf(value);
  const std::string_view mode = call.Text("mode", "nearest");
  const bool cubic = mode == "cubic" && value.constant &&
                     call.TypeOf(value) == DataType::kFloat32 &&
                     call.Integer("exclude_outside", 0) == 0;
  if (in.size() != 4 || (mode != "nearest" && mode != "linear" && !cubic)) {
    Fail(ErrorKind::kUnsupported,
         "only nearest and linear resizing of four dimensions is supported, and cubic of a "
         "constant");
  }
  std::vector<double> scales;
  Shape out = call.Has(3) ? ToShape(call.Integers(3)) : Shape();
  if (const Attribute* listed = call.Find("scales")) {
    scales.assign(listed->floats.begin(), listed->floats.end());
  } else if (out.empty()) {
    scales = call.Reals(call.inputs() > 2 ? 2 : 1);
  }
  Require(scales.size() + out.size() == 4, "it needs four scales or four sizes");
  const bool corners = call.Text("coordinate_transformation_mode", "") == "align_corners";
  for (size_t i = 0; i < 4; ++i) {
    if (scales.size() == i)
      scales.push_back(out[i] == in[i] ? 1
                                       : static_cast<float>(out[i]) / static_cast<float>(in[i]));
    const float size = static_cast<float>(scales[i]) * static_cast<float>(in[i]);
    Require(scales[i] > 0 && size < 0x1p31, "its scale along axis {} is {}", i, scales[i]);
    if (out.size() > i) continue;
    out.push_back(size);
    if (corners && size != out[i]) {
      Fail(
          ErrorKind::kUnsupported,
          "ONNX and ONNX Runtime disagree on align_corners where a scale gives the fractional size "
          "{}; export it with sizes",
          size);
    }
  }
  if (out == in) return call.Return(value);
  Require(in[1] > 0 && in[2] > 0 && in[3] > 0 && !(cubic && in[0] == 0), "its input is empty");
  const auto along = [&](int i) {
    return Positions(call, mode == "nearest", in[i], out[i], scales[i]);
  };
  if (cubic) {
    Tensor resized = Dequantised(*value.constant, value.scale_axis);
    for (int i = 0; i < 4; ++i) {
      if (scales[i] != 1) resized = Cubic(call, resized, i, out[i], along(i));
    }
    return call.Return(ConstantValue(std::move(resized)));
  }
  // Models that were converted from TensorFlow may resize NHWC.
  const bool planar = scales[1] == 1;
  if (scales[0] != 1 || (!planar && scales[3] != 1))
    Fail(ErrorKind::kUnsupported, "it resizes more than a height and a width");
  const Order order = planar ? ChannelsLast(4) : PlainOrder(4);
  const Resize resize{mode == "linear", along(planar ? 2 : 1), along(planar ? 3 : 2)};
  const TensorId input = call.InOrder(value, order);
  Tensor output = call.Like(input, out, order);
  if (!resize.linear) return call.Return(call.Apply(resize, {input}, output, order, value.real));
  // A blend of integers is cut towards zero, unless they are known to stand for real values.
  const bool cuts = output.integral();
  if (value.real || cuts) output = call.Floats(out, order);
  if (cuts) output.type = DataType::kFloat64;
  const Value blended = call.Apply(resize, {input}, output, order, value.real || cuts);
  call.Return(CastTo(call, blended, call.TypeOf(value)));
}

}  // namespace

void AddResize(Handlers& handlers) {
  handlers["Resize"] = {
      ImportResize, 4,
      "antialias=0 coordinate_transformation_mode=align_corners "
      "coordinate_transformation_mode=asymmetric coordinate_transformation_mode=half_pixel "
      "coordinate_transformation_mode=pytorch_half_pixel cubic_coeff_a exclude_outside "
      "extrapolation_value keep_aspect_ratio_policy=stretch mode nearest_mode"};
  handlers["Upsample"] = {ImportResize, 2, "mode scales"};
}

}  // namespace rocket::onnx
