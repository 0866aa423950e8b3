// SPDX-License-Identifier: MIT
// Resize and Upsample.
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/graph/validate.h"
#include "userspace/import/onnx/call.h"

namespace rocket::onnx {
namespace {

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

// Along one axis of a constant of floats, as vision transformers fit their position embeddings.
Tensor Cubic(Call& call, const Tensor& source, int axis, int outputs, const Resize::Axis& along) {
  const double a = call.Float("cubic_coeff_a", -0.75);
  const auto weight = [a](double x) {
    return x <= 1 ? ((a + 2) * x - a - 3) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
  };
  Tensor result = source.Like();
  result.shape[axis] = outputs;
  Validate(result);
  Require(std::abs(along.origin) + std::abs(along.step) <= INT32_MAX,
          "its scale is no usable number");
  call.builder().Spend(result.bytes());
  result.data.resize(result.bytes());
  const int64_t step = Strides(source.shape)[axis], inputs = source.shape[axis];
  for (int64_t i = 0, count = result.elements(); i < count; ++i) {
    const double position = along.origin + i / step % outputs * along.step;
    double sum = 0;
    for (int tap = -1; tap <= 2; ++tap) {
      const double at = std::floor(position) + tap;
      const int64_t index = (i / step / outputs * inputs +
                             static_cast<int64_t>(std::clamp<double>(at, 0, inputs - 1))) *
                                step +
                            i % step;
      sum += weight(std::abs(at - position)) * Load<float>(source.data, 4 * index);
    }
    Store<float>(result.data, 4 * i, sum);
  }
  return result;
}

void Scale(Call& call) {
  const Value& value = call.In(0);
  const Shape in = call.ShapeOf(value);
  const std::string_view mode = call.Text("mode", "nearest");
  const bool cubic =
      mode == "cubic" && value.constant && value.real && call.Integer("exclude_outside", 0) == 0;
  if (in.size() != 4 || (mode != "nearest" && mode != "linear" && !cubic) ||
      call.Integer("antialias", 0) != 0 || call.Find("axes") != nullptr ||
      call.Text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    Fail(ErrorKind::kUnsupported,
         "only plain nearest and linear resizing of four dimensions is supported, and cubic of a "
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
  for (size_t i = 0; i < 4; ++i) {
    if (scales.size() == i) scales.push_back(1.0 * out[i] / in[i]);
    const double size = std::floor(static_cast<float>(scales[i]) * static_cast<float>(in[i]));
    Require(scales[i] > 0 && size < INT32_MAX, "its scale along axis {} is {}", i, scales[i]);
    if (out.size() == i) out.push_back(size);
  }
  if (cubic) {
    Tensor resized = Dequantised(*value.constant, value.scale_axis);
    for (int i = 0; i < 4; ++i) {
      if (scales[i] != 1)
        resized = Cubic(call, resized, i, out[i], ScaleAxis(call, in[i], out[i], scales[i], true));
    }
    return call.Return(ConstantValue(std::move(resized)));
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

void AddResize(Handlers& handlers) { handlers.insert({{"Resize", Scale}, {"Upsample", Scale}}); }

}  // namespace rocket::onnx
