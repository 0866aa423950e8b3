// SPDX-License-Identifier: MIT
// Resize and Upsample.
#include <cmath>
#include <numeric>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/windows.h"

namespace rocket::onnx {
namespace {

// How one axis is resized.
struct ResizedAxis {
  int inputs;
  int outputs = inputs;
  float scale = 1;
  float start = 0;  // These bound the part that is cropped, as shares of the input.
  float end = 1;

  bool changes() const { return outputs != inputs || scale != 1 || start != 0 || end != 1; }
};

class ResizeImporter {
 public:
  explicit ResizeImporter(Call& call) : call_(call) {}

  Value Import() {
    const Value& value = call_.In(0);
    ReadAxes();
    if (Output() == call_.ShapeOf(value) && !crops_) return value;
    for (const ResizedAxis& axis : axes_)
      Require(axis.inputs > 0 || !axis.changes(), "its input is empty");
    const auto stays = [&](size_t axis) { return !axes_[axis].changes(); };
    if (mode_ == "cubic" || crops_ || Blurs()) return ByAxes(value);
    if (value.rank() == 3 && stays(0) && stays(1)) {
      axes_.insert(axes_.begin() + 2, ResizedAxis{1});
      return WithHeight(Planar(WithHeight(value, true), true), false);
    }
    // Models that were converted from TensorFlow may resize NHWC.
    if (value.rank() == 4 && stays(0) && (stays(1) || stays(3))) return Planar(value, stays(1));
    return ByAxes(value);
  }

 private:
  Shape Output() const { return Transformed(axes_, &ResizedAxis::outputs); }
  bool Blurs() const {
    return mode_ != "nearest" && call_.Integer("antialias", 0) != 0 &&
           std::ranges::any_of(axes_, [](const ResizedAxis& axis) { return axis.scale < 1; });
  }

  void ReadAxes() {
    axes_ = Transformed(call_.ShapeOf(call_.In(0)), [](int size) { return ResizedAxis{size}; });
    Shape listed = ToShape(call_.List("axes"));
    if (listed.empty()) listed = PlainOrder(axes_.size());
    const Shape sizes = call_.Has(3) ? ToShape(call_.Integers(3)) : Shape();
    std::vector<double> scales;
    if (const Attribute* given = call_.Find("scales")) {
      scales.assign(given->floats.begin(), given->floats.end());
    } else if (sizes.empty()) {
      scales = call_.Reals(call_.inputs() > 2 ? 2 : 1);
    }
    const size_t count = listed.size();
    Require(scales.size() + sizes.size() == count, "it needs {0} scales or {0} sizes", count);
    const std::vector<double> roi = crops_ && call_.Has(1) ? call_.Reals(1) : std::vector<double>();
    Require(roi.empty() || roi.size() == 2 * count, "its roi has not {} values", 2 * count);
    for (int& axis : listed) axis = ResolveAxis(axis, axes_.size());
    for (size_t i = 0; i < sizes.size(); ++i) {
      const float inputs = axes_[listed[i]].inputs, outputs = sizes[i];
      scales.push_back(outputs == inputs ? 1 : outputs / inputs);
    }
    const std::string_view policy = call_.Text("keep_aspect_ratio_policy", "stretch");
    const bool keeps_ratio = !sizes.empty() && policy != "stretch";
    if (keeps_ratio) {
      const auto [least, most] = std::ranges::minmax(scales);
      scales.assign(count, policy == "not_larger" ? least : most);
    }
    for (size_t i = 0; i < count; ++i) {
      ResizedAxis& axis = axes_[listed[i]];
      axis.scale = scales[i];
      const float size = axis.scale * static_cast<float>(axis.inputs);
      Require(axis.scale > 0 && size < 0x1p31, "its scale along axis {} is {}", listed[i],
              scales[i]);
      axis.outputs = keeps_ratio     ? std::lround(size)
                     : sizes.empty() ? std::lround(std::floor(size))
                                     : sizes[i];
      if (!roi.empty()) axis.start = roi[i], axis.end = roi[count + i];
    }
  }

  // Returns where output `i` lies in the input. ONNX leaves the precision open, and a last bit can
  // move the nearest element. So with floats this follows the arithmetic of ONNX Runtime.
  template <typename Number>
  Number Position(const ResizedAxis& axis, Number i) const {
    const Number half = 0.5, last = axis.inputs - 1, steps = axis.outputs - 1;
    const Number start = axis.start, end = axis.end, centred = (i + half) / axis.scale - half;
    if (transformation_ == "asymmetric") return i / axis.scale;
    if (transformation_ == "align_corners") return steps > 0 ? i * last / steps : 0;
    if (transformation_ == "pytorch_half_pixel") return steps > 0 ? centred : 0;
    if (transformation_ == "tf_half_pixel_for_nn") return (i + half) / axis.scale;
    if (crops_)
      return steps > 0 ? start * last + i * (end - start) * last / steps
                       : half * (start + end) * last;
    if (transformation_ != "half_pixel_symmetric") return centred;
    const Number whole = axis.inputs;
    return whole / 2 * (1 - axis.outputs / (axis.scale * whole)) + (i + half) / axis.scale - half;
  }

  int Nearest(const ResizedAxis& axis, int i) const {
    if (!axis.changes() || (axis.scale == 1 && !crops_)) return i;
    // A position that is this near to a half counts as a tie.
    constexpr double kHalf = 0.5 + 1e-6;
    const std::string_view rounding = !old_            ? call_.Text("nearest_mode", "")
                                      : axis.scale < 1 ? "ceil"
                                                       : "floor";
    const double position = Position<float>(axis, i);
    const double whole = rounding == "floor"               ? std::floor(position)
                         : rounding == "ceil"              ? std::ceil(position)
                         : rounding == "round_prefer_ceil" ? std::floor(position + kHalf)
                                                           : std::ceil(position - kHalf);
    return std::isnan(whole) ? 0 : std::clamp<double>(whole, 0, axis.inputs - 1);
  }

  Resize::Axis Along(const ResizedAxis& axis) const {
    if (!axis.changes()) return {0, 1};
    if (mode_ == "linear") return {Position(axis, 0.0), Position(axis, 1.0) - Position(axis, 0.0)};
    call_.builder().Spend(sizeof(int) * axis.outputs);
    Resize::Axis along{0, 0, std::vector<int>(axis.outputs)};
    for (int i = 0; i < axis.outputs; ++i) along.picks[i] = Nearest(axis, i);
    return along;
  }

  // Gives a 1-D feature map a height of 1, or takes that away, and leaves its channels last.
  Value WithHeight(const Value& value, bool wanted) const {
    const TensorId id = call_.InOrder(value, ChannelsLast(value.rank()));
    Shape shape = call_.ShapeOf(value);
    wanted ? shape.insert(shape.begin() + 2, 1) : shape.erase(shape.begin() + 2);
    const Order order = ChannelsLast(shape.size());
    return call_.Apply(Reshape{}, {id}, call_.Like(id, shape, order), order, value.real);
  }

  // Resizes a height and a width, by the operator that the NPU can run.
  Value Planar(const Value& value, bool channels_first) const {
    const Order order = channels_first ? ChannelsLast(4) : PlainOrder(4);
    const Resize resize{mode_ == "linear", Along(axes_[1 + channels_first]),
                        Along(axes_[2 + channels_first])};
    const TensorId input = call_.InOrder(value, order);
    Tensor output = call_.Like(input, Output(), order);
    if (!resize.linear) return call_.Apply(resize, {input}, output, order, value.real);
    // A blend of integers is cut towards zero, unless they are known to stand for real values.
    const bool cuts = output.integral();
    if (value.real || cuts) output = call_.Floats(Output(), order);
    if (cuts) output.type = DataType::kFloat64;
    const Value blended = call_.Apply(resize, {input}, output, order, value.real || cuts);
    return CastTo(call_, blended, call_.TypeOf(value));
  }

  // Adds the sources of the output at `position`, and their weights.
  void AddFilter(const ResizedAxis& axis, double position, Resample& filter) const {
    const bool cubic = mode_ == "cubic", excludes = call_.Integer("exclude_outside", 0) != 0;
    const double sharpness = Blurs() ? std::min(axis.scale, 1.0f) : 1;
    const double reach = (cubic ? 2 : 1) / sharpness, a = call_.Float("cubic_coeff_a", -0.75);
    Require(std::abs(position) + reach < 0x1p31, "its scale is no usable number");
    call_.builder().Spend(32 * reach);
    const size_t first = filter.weights.size();
    for (int64_t at = std::ceil(position - reach); at < position + reach; ++at) {
      const double distance = std::abs(at - position) * sharpness;
      const double weight = cubic ? CubicWeight(distance, a) : 1 - distance;
      if (weight == 0 || (excludes && (at < 0 || at >= axis.inputs))) continue;
      filter.taps.sources.push_back(std::clamp<int64_t>(at, 0, axis.inputs - 1));
      filter.weights.push_back(weight);
    }
    const std::span added = std::span(filter.weights).subspan(first);
    const double total = std::accumulate(added.begin(), added.end(), 0.0);
    for (double& weight : added) weight /= total;
  }

  Resample Filter(const ResizedAxis& axis, int held) const {
    Resample filter{{held}, {}, call_.Float("extrapolation_value", 0)};
    call_.builder().Spend(size_t{16} * axis.outputs);
    for (int i = 0; i < axis.outputs; ++i) {
      const float position = Position<float>(axis, i);
      const bool inside = !crops_ || (position >= 0 && position <= axis.inputs - 1);
      if (inside && mode_ != "nearest") AddFilter(axis, Position<double>(axis, i), filter);
      if (inside && mode_ == "nearest") {
        filter.taps.sources.push_back(Nearest(axis, i));
        filter.weights.push_back(1);
      }
      filter.taps.ends.push_back(filter.weights.size());
    }
    return filter;
  }

  Value ByAxes(const Value& value) const {
    const Composer c(call_);
    Value result = value;
    for (int axis = 0; axis < value.rank(); ++axis) {
      if (axes_[axis].changes())
        result = Resampled(call_, result, Filter(axes_[axis], result.order[axis]));
    }
    if (value.real || !result.real) return result;
    // Only a plain linear blend of integers is cut towards zero. Others are rounded, and saturate.
    if (mode_ != "cubic" && !Blurs()) return CastTo(call_, result, call_.TypeOf(value));
    result = c.Unary(Unary::Function::kRound, result);
    Tensor integers = call_.Floats(Output(), result.order);
    integers.type = call_.TypeOf(value);
    return call_.Apply(Convert{}, {call_.InOrder(result, result.order)}, integers, result.order,
                       false);
  }

  Call& call_;
  bool old_ = call_.context().opset < 11 || call_.node().type == "Upsample";
  std::string_view mode_ = call_.Text("mode", "nearest");
  std::string_view transformation_ =
      call_.Text("coordinate_transformation_mode", old_ ? "asymmetric" : "half_pixel");
  bool crops_ = transformation_ == "tf_crop_and_resize";
  std::vector<ResizedAxis> axes_;
};

}  // namespace

void AddResize(Handlers& handlers) {
  const auto resize = [](Call& call) {
    const std::string_view mode = call.Text("mode", "nearest");
    Require(mode == "nearest" || mode == "linear" || mode == "cubic", "its mode is unknown");
    call.Return(ResizeImporter(call).Import());
  };
  handlers["Resize"] = {
      resize, 4,
      "antialias axes coordinate_transformation_mode=align_corners "
      "coordinate_transformation_mode=asymmetric coordinate_transformation_mode=half_pixel "
      "coordinate_transformation_mode=half_pixel_symmetric "
      "coordinate_transformation_mode=pytorch_half_pixel "
      "coordinate_transformation_mode=tf_crop_and_resize "
      "coordinate_transformation_mode=tf_half_pixel_for_nn cubic_coeff_a exclude_outside "
      "extrapolation_value keep_aspect_ratio_policy=not_larger "
      "keep_aspect_ratio_policy=not_smaller "
      "keep_aspect_ratio_policy=stretch mode nearest_mode=ceil nearest_mode=floor "
      "nearest_mode=round_prefer_ceil nearest_mode=round_prefer_floor"};
  handlers["Upsample"] = {resize, 2, "mode scales"};
}

}  // namespace rocket::onnx
