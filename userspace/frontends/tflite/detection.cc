// SPDX-License-Identifier: MIT
// The operators with which TFLite's detectors choose their boxes.
#include <flatbuffers/flexbuffers.h>
#include <algorithm>
#include <cmath>
#include <optional>

#include "userspace/frontends/tflite/call.h"
#include "userspace/ir/ops/selection.h"

namespace rocket::tflite {
namespace {

void ImportDetection(Call& call) {
  const ByteView bytes = call.node().custom_options;
  // The reader loads whole words, so it gets an aligned copy.
  const Bytes copy(bytes.begin(), bytes.end());
  std::vector<uint8_t> seen;
  Require(copy.size() >= 3 && flexbuffers::VerifyBuffer(copy.data(), copy.size(), &seen) &&
              flexbuffers::GetRoot(copy).IsMap(),
          "its options are damaged");
  const flexbuffers::Map map = flexbuffers::GetRoot(copy).AsMap();
  const auto number = [&](const char* key, std::optional<double> otherwise = {}) {
    const flexbuffers::Reference value = map[key];
    if (value.IsNull() && otherwise) return *otherwise;
    Require((value.IsNumeric() || value.IsBool()) && std::abs(value.AsDouble()) <= INT32_MAX,
            "its option {} is missing or out of range", key);
    return value.AsDouble();
  };
  Detect detect;
  detect.classes_per_box = number("max_classes_per_detection");
  detect.max_detections = number("max_detections");
  detect.classes = number("num_classes");
  detect.max_per_class =
      number("use_regular_nms", 0) != 0 ? number("detections_per_class", 100) : 0;
  detect.score_threshold = number("nms_score_threshold");
  detect.iou_threshold = number("nms_iou_threshold");
  for (const char* key : {"y_scale", "x_scale", "h_scale", "w_scale"}) {
    detect.code_scales.push_back(number(key));
  }
  const std::vector<TensorId> inputs = {call.Id(0), call.Id(1), call.Id(2)};
  const TensorId all = call.builder().Append(
      detect, inputs, {"detections", DataType::kFloat32, call.builder().ShapeOf(detect, inputs)});
  const int count = detect.places();
  int start = 0;
  for (const Shape& shape : {Shape{1, count, 4}, {1, count}, {1, count}, {1}}) {
    const int size = ElementCount(shape);
    call.Return(call.builder().Append(Slice{{start}, {1}, {size}}, {all},
                                      {call.Out({}).name, DataType::kFloat32, shape}));
    start += size;
  }
}

// The lists have their full length, with zeros after the boxes that are kept.
void ImportSuppression(Call& call) {
  const bool with_scores = call.code() == Builtin::NON_MAX_SUPPRESSION_V5;
  if (with_scores && call.NumberOf(5) != 0)
    Fail(ErrorKind::kUnsupported, "soft suppression is not supported");
  Builder& builder = call.builder();
  const int most = ToSize(call.IntegersOf(2, 1)[0]), boxes = call.In(1).channels();
  // LiteRT also drops a box whose overlap is just at the limit.
  const float overlap = std::nextafter(static_cast<float>(call.NumberOf(3)), -1.0f);
  const SuppressBoxes suppress{most, overlap, true, static_cast<float>(call.NumberOf(4)), false};
  const std::string name = call.Out({}).name;
  const auto listed = [&](TensorId id) {
    Tensor whole = call[id].Like();
    whole.shape = {most};
    return builder.Append(Pad{{0}, {1}}, {builder.Reshaped(id, {std::min(most, boxes)})},
                          std::move(whole));
  };
  std::vector<TensorId> found;
  if (boxes == 0 || most == 0) {
    found = {call.Constant(DataType::kInt32, {0, 3}, [](size_t) { return 0; }),
             call.Scalar(DataType::kInt32, 0)};
  } else {
    found = builder.AppendMany(
        suppress,
        {builder.Reshaped(call.Id(0), {1, boxes, 4}), builder.Reshaped(call.Id(1), {1, 1, boxes})},
        {{name, DataType::kInt32, {std::min(most, boxes), 3}}, {name, DataType::kInt32}});
  }
  const int rows = call[found[0]].shape[0];
  const TensorId picks = call.Step(Slice{{0, 2}, {1, 1}, {rows, 1}}, {found[0]});
  call.Emit(Reshape{}, {listed(picks)}, {most});
  if (with_scores) {
    const TensorId kept =
        call.Step(Binary{Binary::Function::kLess}, {call.Iota({most}), found[1]}, DataType::kBool);
    const TensorId scores = listed(call.Step(Gather{0, 1}, {call.Id(1), picks}));
    call.EmitAnyType(Where{}, {kept, scores, call.Scalar(DataType::kFloat32, 0.0)});
  }
  call.Emit(Reshape{}, {found[1]}, {});
}

}  // namespace

void AddDetection(Handlers& handlers) {
  handlers.custom["TFLite_Detection_PostProcess"] = {1, 3, ImportDetection};
  handlers.builtin[Builtin::NON_MAX_SUPPRESSION_V4] = {1, 5, ImportSuppression};
  handlers.builtin[Builtin::NON_MAX_SUPPRESSION_V5] = {1, 6, ImportSuppression};
}

}  // namespace rocket::tflite
