// SPDX-License-Identifier: MIT
#include "tools/cli/detections.h"

#include <algorithm>
#include <cmath>

namespace rocket::cli {
namespace {

constexpr double kMostOverlap = 0.45;
constexpr size_t kMostBoxes = 300;

// Says which of the four outputs holds what.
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

std::optional<Detections> DecodeSsd(const Program& program, const std::vector<Bytes>& outputs,
                                    double threshold) {
  const Detect* const detect = FindDetect(program);
  const auto places = detect ? FindSsdPlaces(program, detect->places()) : std::nullopt;
  if (!places) return std::nullopt;
  const auto at = [&](size_t output, size_t i) {
    return RealAt(program.tensors[program.outputs[output]], outputs[output], i);
  };
  Detections found{static_cast<size_t>(detect->classes)};
  const int per_box = detect->max_per_class == 0 ? detect->classes_per_box : 1;
  for (int i = 0; i < detect->places() && i < per_box * at(places->count, 0); ++i) {
    if (i % per_box >= detect->classes) continue;
    const double score = at(places->scores, i), index = at(places->classes, i);
    if (!(score >= threshold && index >= 0 && index < found.classes)) continue;
    const auto side = [&](int which) { return at(places->boxes, 4 * i + which); };
    found.boxes.push_back({side(1), side(0), side(3), side(2), static_cast<size_t>(index), score});
  }
  return found;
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

// Returns 8 or 5 for the version of YOLO whose layout the output has, and otherwise 0.
int YoloVersion(const Tensor& input, const Shape& output) {
  const std::optional<ImageShape> image = ImageShapeOf(input);
  if (image && BoxesPerCell(*image, output, 2) == 1) return 8;
  return image && BoxesPerCell(*image, output, 1) == 3 && output[2] > 5 ? 5 : 0;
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

// Returns the field of YOLOv8's boxes at which the scores end. In a pose model, landmarks follow
// them. Those are in pixels, so they exceed 1.
size_t EndOfScores(const Tensor& tensor, ByteView data) {
  const size_t count = tensor.shape[2];
  const double most = 2 + (tensor.quantised() ? tensor.quantization.scale() : 0);
  for (size_t i = 5 * count; i < tensor.elements(); ++i) {
    if (RealAt(tensor, data, i) > most) return i / count;
  }
  return tensor.shape[1];
}

std::optional<Detections> DecodeYolo(const Tensor& input, const Tensor& tensor, ByteView data,
                                     double threshold) {
  const int version = YoloVersion(input, tensor.shape);
  if (version == 0) return std::nullopt;
  const bool v5 = version == 5;
  const size_t first_class = v5 ? 5 : 4, end = v5 ? tensor.shape[2] : EndOfScores(tensor, data);
  const size_t count = tensor.shape[v5 ? 1 : 2];
  const auto at = [&](size_t box, size_t field) {
    return RealAt(tensor, data, v5 ? box * end + field : field * count + box);
  };
  // The centres cover the image: in pixels from ONNX, and in fractions from TFLite.
  double farthest = 0;
  for (size_t box = 0; box < count; ++box) farthest = std::max(farthest, at(box, 0));
  const ImageShape image = ImageShapeOf(input).value_or(ImageShape{});
  const double width = farthest > 2 ? image.width : 1, height = farthest > 2 ? image.height : 1;

  std::vector<Detection> candidates;
  for (size_t box = 0; box < count; ++box) {
    size_t best = first_class;
    for (size_t field = first_class; field < end; ++field)
      best = at(box, field) > at(box, best) ? field : best;
    const double score = at(box, best) * (v5 ? at(box, 4) : 1);
    if (!(score >= threshold)) continue;
    const double x = at(box, 0), y = at(box, 1), across = at(box, 2) / 2, down = at(box, 3) / 2;
    candidates.push_back({(x - across) / width, (y - down) / height, (x + across) / width,
                          (y + down) / height, best - first_class, score});
  }
  return Detections{end - first_class, Suppress(std::move(candidates))};
}

}  // namespace

std::optional<Detections> DecodeDetections(const Program& program,
                                           const std::vector<Bytes>& outputs, double threshold) {
  std::optional<Detections> found = DecodeSsd(program, outputs, threshold);
  if (program.inputs.size() == 1 && outputs.size() == 1) {
    found = DecodeYolo(program.tensors[program.inputs[0]], program.tensors[program.outputs[0]],
                       outputs[0], threshold);
  }
  if (!found) return found;
  std::erase_if(found->boxes, [](const Detection& box) {
    return !std::isfinite(box.left + box.top + box.right + box.bottom + box.score);
  });
  for (Detection& box : found->boxes) {
    for (double* side : {&box.left, &box.top, &box.right, &box.bottom})
      *side = std::clamp(*side, 0.0, 1.0);
  }
  return found;
}

bool IsYolo(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  if (inputs.size() != 1 || inputs[0].rank() != 4 || outputs[0].rank() != 3) return false;
  // A batch is taken one image at a time.
  Tensor input = inputs[0].Like();
  Shape output = outputs[0].shape;
  input.shape[0] = output[0] = 1;
  return YoloVersion(input, output) != 0;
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
