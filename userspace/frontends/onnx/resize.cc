// SPDX-License-Identifier: MIT
// Resize and Upsample.
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

// Where the outputs along one axis lie in the input.
class Axis {
 public:
  Axis(Call& call, int inputs, int outputs, float scale)
      : call_(call), inputs_(inputs), outputs_(outputs), scale_(scale) {}

  Resize::Axis Linear() const {
    if (mode_ == "align_corners") return {0, outputs_ > 1 ? (inputs_ - 1.0) / (outputs_ - 1) : 0};
    const double step = 1.0 / scale_;
    return {IsCentred() ? step / 2 - 0.5 : 0, step};
  }

  // ONNX leaves the precision open, and a last bit can move a pick. So this follows the float32
  // arithmetic of ONNX Runtime.
  Resize::Axis Nearest() const {
    call_.builder().Spend(sizeof(int) * size_t{1} * outputs_);
    Resize::Axis axis{0, 0};
    for (int i = 0; i < outputs_; ++i)
      axis.picks.push_back(scale_ == 1 ? i
                                       : std::clamp<double>(Rounded(Position(i)), 0, inputs_ - 1));
    return axis;
  }

 private:
  bool IsCentred() const {
    return mode_ == "half_pixel" || (mode_ == "pytorch_half_pixel" && outputs_ > 1);
  }

  float Position(float i) const {
    if (mode_ == "align_corners") return outputs_ > 1 ? i * (inputs_ - 1) / (outputs_ - 1) : 0;
    return IsCentred() ? (i + 0.5f) / scale_ - 0.5f : i / scale_;
  }

  double Rounded(double position) const {
    // A position that is this near to a half counts as a tie.
    constexpr double kHalf = 0.5 + 1e-6;
    if (old_) return scale_ < 1 ? std::ceil(position) : std::floor(position);
    if (rounding_ == "floor") return std::floor(position);
    if (rounding_ == "ceil") return std::ceil(position);
    if (rounding_ == "round_prefer_ceil") return std::floor(position + kHalf);
    Require(rounding_ == "round_prefer_floor", "its nearest_mode is unknown");
    return std::ceil(position - kHalf);
  }

  Call& call_;
  int inputs_;
  int outputs_;
  float scale_;
  bool old_ = call_.context().opset < 11 || call_.node().type == "Upsample";
  std::string_view mode_ =
      call_.Text("coordinate_transformation_mode", old_ ? "asymmetric" : "half_pixel");
  std::string_view rounding_ = call_.Text("nearest_mode", "round_prefer_floor");
};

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
  const auto along = [&](int i) { return Axis(call, in[i], out[i], scales[i]); };
  if (cubic) {
    Tensor resized = Dequantised(*value.constant, value.scale_axis);
    for (int i = 0; i < 4; ++i) {
      if (scales[i] != 1) resized = Cubic(call, resized, i, out[i], along(i).Linear());
    }
    return call.Return(ConstantValue(std::move(resized)));
  }
  // Models that were converted from TensorFlow may resize NHWC.
  const bool planar = scales[1] == 1;
  if (scales[0] != 1 || (!planar && scales[3] != 1))
    Fail(ErrorKind::kUnsupported, "it resizes more than a height and a width");
  const Order order = planar ? ChannelsLast(4) : PlainOrder(4);
  const Axis y = along(planar ? 2 : 1), x = along(planar ? 3 : 2);
  const TensorId input = call.InOrder(value, order);
  Tensor output = call.Like(input, out, order);
  if (mode == "nearest") {
    const Resize nearest{false, y.Nearest(), x.Nearest()};
    return call.Return(call.Apply(nearest, {input}, std::move(output), order, value.real));
  }
  // A blend of integers is cut towards zero, unless they are known to stand for real values.
  const bool cuts = output.integral();
  if (value.real || cuts) output = call.Floats(out, order);
  if (cuts) output.type = DataType::kFloat64;
  const Value blended = call.Apply(Resize{true, y.Linear(), x.Linear()}, {input}, std::move(output),
                                   order, value.real || cuts);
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
