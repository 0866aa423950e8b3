// SPDX-License-Identifier: MIT
#include "tools/cli/detections.h"

#include <algorithm>
#include <cmath>

#include "tools/cli/image.h"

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
      detect != nullptr && FindSsdPlaces(program, detect->most)) {
    return Detector(program, Kind::kSsd, detect->classes);
  }
  const std::optional<ImageShape> image = InputImage(program);
  const Shape& shape = program.tensors[program.outputs[0]].shape;
  if (!image || program.outputs.size() != 1 || shape.size() != 3 || shape[0] != 1)
    return std::nullopt;
  int64_t cells = 0;
  for (const int stride : {8, 16, 32})
    cells += DivideUp(image->width, stride) * DivideUp(image->height, stride);
  if (shape[2] == cells && shape[1] > 4) return Detector(program, Kind::kYolo8, shape[1] - 4);
  if (shape[1] == 3 * cells && shape[2] > 5) return Detector(program, Kind::kYolo5, shape[2] - 5);
  return std::nullopt;
}

std::vector<Detection> Detector::Decode(const std::vector<Bytes>& outputs, double threshold) const {
  std::vector<Detection> boxes =
      kind_ == Kind::kSsd ? DecodeSsd(outputs, threshold) : DecodeYolo(outputs[0], threshold);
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
  const int most = FindDetect(*program_)->most;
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

std::vector<Detection> Detector::DecodeYolo(ByteView output, double threshold) const {
  const Tensor& tensor = program_->tensors[program_->outputs[0]];
  const bool old = kind_ == Kind::kYolo5;
  const size_t first_class = old ? 5 : 4, fields = first_class + classes_,
               count = tensor.elements() / fields;
  const auto at = [&](size_t box, size_t field) {
    return RealAt(tensor, output, old ? box * fields + field : field * count + box);
  };
  // The centres cover the image: in pixels from ONNX, and in fractions from TFLite.
  double farthest = 0;
  for (size_t box = 0; box < count; ++box) farthest = std::max(farthest, at(box, 0));
  const ImageShape image = InputImage(*program_).value_or(ImageShape{});
  const double width = farthest > 2 ? image.width : 1, height = farthest > 2 ? image.height : 1;

  std::vector<Detection> candidates;
  for (size_t box = 0; box < count; ++box) {
    size_t best = first_class;
    for (size_t field = first_class; field < fields; ++field)
      best = at(box, field) > at(box, best) ? field : best;
    const double score = at(box, best) * (old ? at(box, 4) : 1);
    if (!(score >= threshold)) continue;
    const double x = at(box, 0), y = at(box, 1), across = at(box, 2) / 2, down = at(box, 3) / 2;
    candidates.push_back({(x - across) / width, (y - down) / height, (x + across) / width,
                          (y + down) / height, best - first_class, score});
  }
  return Suppress(std::move(candidates));
}

}  // namespace rocket::cli
