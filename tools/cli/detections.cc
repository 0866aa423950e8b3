// SPDX-License-Identifier: MIT
#include "tools/cli/detections.h"

#include <algorithm>
#include <cmath>

#include "tools/cli/box_layouts.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket::cli {
namespace {

constexpr size_t kMostBoxes = 300;

double Overlap(const Detection& a, const Detection& b) {
  const auto area = [](const Detection& box) {
    return std::max(box.right - box.left, 0.0) * std::max(box.bottom - box.top, 0.0);
  };
  const double shared = area({std::max(a.left, b.left), std::max(a.top, b.top),
                              std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

// The candidates must be in the order of their scores.
std::vector<Detection> Suppress(const std::vector<Detection>& candidates, const Filter& filter) {
  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    const auto hides = [&](const Detection& box) {
      return (filter.across_classes || box.index == candidate.index) &&
             Overlap(box, candidate) > filter.most_overlap;
    };
    if (kept.size() < kMostBoxes && std::ranges::none_of(kept, hides)) kept.push_back(candidate);
  }
  return kept;
}

std::optional<Candidates> ReadBoxes(ModelType type, const Inference& run, double threshold) {
  // They are in the order of the enumerators.
  constexpr BoxReader* kReaders[] = {ReadSsd,     ReadYolo,  ReadYolox,
                                     ReadYoloNas, ReadDfine, ReadRfDetr};
  const auto image = run.inputs.empty() ? std::nullopt : ImageShapeOf(run.inputs[0]);
  // Only SSD's boxes can be read without the size of the image.
  if (run.outputs.empty() || (!image && type != ModelType::kSsd)) return std::nullopt;
  return kReaders[static_cast<int>(type)](run, image.value_or(ImageShape{}), threshold);
}

}  // namespace

const Detect* FindDetect(const Program& program) {
  for (const Step& step : program.steps) {
    if (const auto* cpu = std::get_if<CpuStep>(&step); cpu != nullptr && cpu->op.As<Detect>())
      return cpu->op.As<Detect>();
  }
  return nullptr;
}

std::optional<ModelType> RecogniseDetector(const Inference& run) {
  const auto fits = [&](ModelType type) { return ReadBoxes(type, run, INFINITY).has_value(); };
  if (run.outputs.size() == 4 && fits(ModelType::kSsd)) return ModelType::kSsd;
  if (run.outputs.size() == 1 && IsYolo(run.inputs, run.outputs) && fits(ModelType::kYolo))
    return ModelType::kYolo;
  return fits(ModelType::kDfine) ? std::optional(ModelType::kDfine) : std::nullopt;
}

Detections DecodeDetections(ModelType type, const Inference& run, const Filter& filter) {
  std::optional<Candidates> read = ReadBoxes(type, run, filter.threshold);
  if (!read) {
    const auto shapes =
        Transformed(run.outputs, [](const Tensor& one) { return Describe(one.shape); });
    Fail(ErrorKind::kInput, "outputs of {} are not those of the model type {}", Join(shapes, ", "),
         kModelTypes[static_cast<int>(type)].first);
  }
  std::vector<Detection>& boxes = read->found.boxes;
  std::erase_if(boxes, [](const Detection& box) {
    return !std::isfinite(box.left + box.top + box.right + box.bottom + box.score);
  });
  std::ranges::stable_sort(boxes, std::greater(), &Detection::score);
  if (!read->suppressed) boxes = Suppress(boxes, filter);
  for (Detection& box : boxes) {
    for (double* side : {&box.left, &box.top, &box.right, &box.bottom})
      *side = std::clamp(*side, 0.0, 1.0);
  }
  return std::move(read->found);
}

bool IsYolo(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  if (inputs.size() != 1 || inputs[0].rank() != 4 || outputs[0].rank() != 3) return false;
  // A batch is taken one image at a time.
  Tensor input = inputs[0].Like();
  Shape output = outputs[0].shape;
  input.shape[0] = output[0] = 1;
  const std::optional<ImageShape> image = ImageShapeOf(input);
  return image && YoloVersion(*image, output) != 0;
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
