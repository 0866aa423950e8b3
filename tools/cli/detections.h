// SPDX-License-Identifier: MIT
// Reads a network's outputs as boxes.
#pragma once

#include <optional>
#include <vector>

#include "tools/cli/image.h"
#include "userspace/program/program.h"

namespace rocket::cli {

struct Detection {
  // The edges are fractions of the image's width and height.
  double left, top, right, bottom;
  size_t index;  // This is the index of its class.
  double score;
};

struct Detections {
  std::optional<size_t> classes;  // The model tells this many classes apart, if its outputs say.
  std::vector<Detection> boxes;   // The highest score comes first.
};

// These are the families of detectors that Frigate names.
enum class ModelType { kSsd, kYolo, kYolox, kYoloNas, kDfine, kRfDetr };

// Each has its name in Frigate's configuration.
inline constexpr std::pair<const char*, ModelType> kModelTypes[] = {
    {"ssd", ModelType::kSsd},     {"yolo-generic", ModelType::kYolo},
    {"yolox", ModelType::kYolox}, {"yolonas", ModelType::kYoloNas},
    {"dfine", ModelType::kDfine}, {"rfdetr", ModelType::kRfDetr}};

// The tensors of one run, with their data. The first input is the image.
struct Inference {
  std::vector<Tensor> inputs, outputs;
  const Detect* detect = nullptr;  // This is TFLite's post-process, if the model has it.
};

// Returns the post-process that one of the Program's steps runs, or null.
const Detect* FindDetect(const Program& program);

// Says which boxes are kept. The defaults are those of YOLO's own tools.
struct Filter {
  double threshold = 0.4;
  double most_overlap = 0.45;  // This is the intersection over union with a better box.
  bool across_classes = false;
};

// Recognises the detectors whose outputs have shapes that no other network has.
std::optional<ModelType> RecogniseDetector(const Inference& run);

// Fails, naming the shapes, if the outputs are not those of that type.
Detections DecodeDetections(ModelType type, const Inference& run, const Filter& filter);

// Returns whether the first output has YOLO's grid over the only input. That is also true of YOLO's
// segmentation models.
bool IsYolo(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);

// Converts boxes from fractions of a tensor of `shape` to fractions of the image that covers `area`
// of that tensor.
void MapToImage(std::vector<Detection>& boxes, const ImageShape& shape, const Area& area);

}  // namespace rocket::cli
