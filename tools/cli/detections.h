// SPDX-License-Identifier: MIT
// Reading a network's outputs as boxes.
#pragma once

#include <optional>
#include <vector>

#include "tools/cli/image.h"
#include "userspace/program/program.h"

namespace rocket::cli {

struct Detection {
  // The edges are fractions of the image's width and height.
  double left, top, right, bottom;
  size_t index;  // The index of its class.
  double score;
};

// Recognises a detector by the shapes of its outputs, and decodes them. It supports SSD after its
// post-processing, YOLOv5, and YOLOv8 and its successors.
class Detector {
 public:
  // `program` must outlive the detector.
  static std::optional<Detector> Recognise(const Program& program);

  size_t Classes(const std::vector<Bytes>& outputs) const;

  // Returns the detections, highest score first.
  std::vector<Detection> Decode(const std::vector<Bytes>& outputs, double threshold) const;

 private:
  enum class Kind { kSsd, kYolo5, kYolo8 };

  Detector(const Program& program, Kind kind, size_t classes)
      : program_(&program), kind_(kind), classes_(classes) {}

  std::vector<Detection> DecodeSsd(const std::vector<Bytes>& outputs, double threshold) const;
  std::vector<Detection> DecodeYolo(const std::vector<Bytes>& outputs, double threshold) const;

  const Program* program_;
  Kind kind_;
  size_t classes_;
};

// Returns whether the first output has YOLO's grid over the only input. That is also true of YOLO's
// segmentation models.
bool IsYolo(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);

// Converts boxes from fractions of a tensor of `shape` to fractions of the image that covers `area`
// of that tensor.
void MapToImage(std::vector<Detection>& boxes, const ImageShape& shape, const Area& area);

}  // namespace rocket::cli
