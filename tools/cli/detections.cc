// SPDX-License-Identifier: MIT
#include "tools/cli/detections.h"

#include <algorithm>
#include <cmath>

namespace rocket::cli {
namespace {

constexpr double kMostOverlap = 0.45;
constexpr size_t kMostBoxes = 300;

struct SsdPlaces {
  size_t boxes, classes, scores, count;
};

// TensorFlow 1's converter keeps the operator's order, and TensorFlow 2's has another.
std::optional<SsdPlaces> FindSsdPlaces(const Program& program, int most) {
  if (program.outputs.size() != 4) return std::nullopt;
  const auto is = [&](size_t i, const Shape& shape) {
    return program.tensors[program.outputs[i]].shape == shape;
  };
  for (const SsdPlaces places : {SsdPlaces{0, 1, 2, 3}, SsdPlaces{1, 3, 0, 2}}) {
    if (is(places.boxes, {1, most, 4}) && is(places.classes, {1, most}) &&
        is(places.scores, {1, most}) && is(places.count, {1})) {
      return places;
    }
  }
  return std::nullopt;
}

const Detect* FindDetect(const Program& program) {
  for (const Step& step : program.steps) {
    if (const auto* cpu = std::get_if<CpuStep>(&step); cpu != nullptr && cpu->op.As<Detect>())
      return cpu->op.As<Detect>();
  }
  return nullptr;
}

std::optional<ImageShape> InputImage(const Program& program) {
  return program.inputs.size() == 1 ? ImageShapeOf(program.tensors[program.inputs[0]])
                                    : std::nullopt;
}

// Returns how many boxes YOLO gives for each grid cell along `axis` of `output`, or 0 if the size
// fits no YOLO grid.
int BoxesPerCell(const ImageShape& image, const Shape& output, int axis) {
  if (output.size() != 3 || output[0] != 1 || output[3 - axis] <= 4) return 0;
  int64_t cells = 0;
  for (const int stride : {8, 16, 32, 64}) {
    cells += DivideUp(image.width, stride) * DivideUp(image.height, stride);
    // Only the models for large images have the last grid.
    for (const int boxes : {1, 3}) {
      if (stride >= 32 && output[axis] == boxes * cells) return boxes;
    }
  }
  return 0;
}

bool IsYolo8(const ImageShape& image, const Shape& output) {
  return BoxesPerCell(image, output, 2) == 1;
}

bool IsYolo5(const ImageShape& image, const Shape& output) {
  return BoxesPerCell(image, output, 1) == 3 && output[2] > 5;
}

double Overlap(const Detection& a, const Detection& b) {
  const auto area = [](const Detection& box) {
    return std::max(box.right - box.left, 0.0) * std::max(box.bottom - box.top, 0.0);
  };
  const double shared = area({std::max(a.left, b.left), std::max(a.top, b.top),
                              std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

std::vector<Detection> Suppress(std::vector<Detection> candidates) {
  std::ranges::stable_sort(candidates, std::greater(), &Detection::score);
  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    const auto hides = [&](const Detection& box) {
      return box.index == candidate.index && Overlap(box, candidate) > kMostOverlap;
    };
    if (kept.size() < kMostBoxes && std::ranges::none_of(kept, hides)) kept.push_back(candidate);
  }
  return kept;
}

}  // namespace

std::optional<Detector> Detector::Recognise(const Program& program) {
  if (const Detect* detect = FindDetect(program);
      detect != nullptr && FindSsdPlaces(program, detect->max_detections)) {
    return Detector(program, Kind::kSsd, detect->classes);
  }
  const std::optional<ImageShape> image = InputImage(program);
  const Shape& shape = program.tensors[program.outputs[0]].shape;
  if (!image || program.outputs.size() != 1) return std::nullopt;
  if (IsYolo8(*image, shape)) return Detector(program, Kind::kYolo8, shape[1] - 4);
  if (IsYolo5(*image, shape)) return Detector(program, Kind::kYolo5, shape[2] - 5);
  return std::nullopt;
}

// In a pose model, each box's landmarks follow its scores. Landmarks are in pixels, so they exceed
// 1.
size_t Detector::Classes(const std::vector<Bytes>& outputs) const {
  if (kind_ != Kind::kYolo8) return classes_;
  const Tensor& tensor = program_->tensors[program_->outputs[0]];
  const size_t count = tensor.shape[2];
  const double most = 2 + (tensor.quantised() ? tensor.quantization.scale() : 0);
  for (size_t i = 5 * count; i < tensor.elements(); ++i) {
    if (RealAt(tensor, outputs[0], i) > most) return i / count - 4;
  }
  return classes_;
}

std::vector<Detection> Detector::Decode(const std::vector<Bytes>& outputs, double threshold) const {
  std::vector<Detection> boxes =
      kind_ == Kind::kSsd ? DecodeSsd(outputs, threshold) : DecodeYolo(outputs, threshold);
  std::erase_if(boxes, [](const Detection& box) {
    return !std::isfinite(box.left + box.top + box.right + box.bottom + box.score);
  });
  for (Detection& box : boxes) {
    for (double* side : {&box.left, &box.top, &box.right, &box.bottom})
      *side = std::clamp(*side, 0.0, 1.0);
  }
  return boxes;
}

std::vector<Detection> Detector::DecodeSsd(const std::vector<Bytes>& outputs,
                                           double threshold) const {
  const int most = FindDetect(*program_)->max_detections;
  const SsdPlaces places = FindSsdPlaces(*program_, most).value_or(SsdPlaces{});
  const auto at = [&](size_t output, size_t i) {
    return RealAt(program_->tensors[program_->outputs[output]], outputs[output], i);
  };
  std::vector<Detection> boxes;
  for (int i = 0; i < most && i < at(places.count, 0); ++i) {
    const double score = at(places.scores, i), index = at(places.classes, i);
    if (!(score >= threshold && index >= 0 && index < classes_)) continue;
    const auto side = [&](int which) { return at(places.boxes, 4 * i + which); };
    boxes.push_back({side(1), side(0), side(3), side(2), static_cast<size_t>(index), score});
  }
  return boxes;
}

std::vector<Detection> Detector::DecodeYolo(const std::vector<Bytes>& outputs,
                                            double threshold) const {
  const Tensor& tensor = program_->tensors[program_->outputs[0]];
  const bool old = kind_ == Kind::kYolo5;
  const size_t first_class = old ? 5 : 4, fields = first_class + classes_,
               count = tensor.elements() / fields;
  const auto at = [&](size_t box, size_t field) {
    return RealAt(tensor, outputs[0], old ? box * fields + field : field * count + box);
  };
  // The centres cover the image: in pixels from ONNX, and in fractions from TFLite.
  double farthest = 0;
  for (size_t box = 0; box < count; ++box) farthest = std::max(farthest, at(box, 0));
  const ImageShape image = InputImage(*program_).value_or(ImageShape{});
  const double width = farthest > 2 ? image.width : 1, height = farthest > 2 ? image.height : 1;

  const size_t end = first_class + Classes(outputs);
  std::vector<Detection> candidates;
  for (size_t box = 0; box < count; ++box) {
    size_t best = first_class;
    for (size_t field = first_class; field < end; ++field)
      best = at(box, field) > at(box, best) ? field : best;
    const double score = at(box, best) * (old ? at(box, 4) : 1);
    if (!(score >= threshold)) continue;
    const double x = at(box, 0), y = at(box, 1), across = at(box, 2) / 2, down = at(box, 3) / 2;
    candidates.push_back({(x - across) / width, (y - down) / height, (x + across) / width,
                          (y + down) / height, best - first_class, score});
  }
  return Suppress(std::move(candidates));
}

bool IsYolo(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  if (inputs.size() != 1 || inputs[0].rank() != 4 || outputs[0].rank() != 3) return false;
  // A batch is taken one image at a time.
  Tensor input = inputs[0].Like();
  Shape output = outputs[0].shape;
  input.shape[0] = output[0] = 1;
  const std::optional<ImageShape> image = ImageShapeOf(input);
  return image && (IsYolo8(*image, output) || IsYolo5(*image, output));
}

void MapToImage(std::vector<Detection>& boxes, const ImageShape& shape, const Area& area) {
  for (Detection& box : boxes) {
    for (double* x : {&box.left, &box.right})
      *x = std::clamp((*x * shape.width - area.left) / area.width, 0.0, 1.0);
    for (double* y : {&box.top, &box.bottom})
      *y = std::clamp((*y * shape.height - area.top) / area.height, 0.0, 1.0);
  }
}

}  // namespace rocket::cli
