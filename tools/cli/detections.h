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
  size_t classes;                // The model tells this many classes apart.
  std::vector<Detection> boxes;  // The highest score comes first.
};

// Recognises a detector by the shapes of its outputs, and decodes them. It supports SSD after its
// post-processing, YOLOv5, and YOLOv8 and its successors. It returns nothing for any other network.
std::optional<Detections> DecodeDetections(const Program& program,
                                           const std::vector<Bytes>& outputs, double threshold);

// Returns whether the first output has YOLO's grid over the only input. That is also true of YOLO's
// segmentation models.
bool IsYolo(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);

// Converts boxes from fractions of a tensor of `shape` to fractions of the image that covers `area`
// of that tensor.
void MapToImage(std::vector<Detection>& boxes, const ImageShape& shape, const Area& area);

}  // namespace rocket::cli
