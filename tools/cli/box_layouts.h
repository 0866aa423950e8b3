// SPDX-License-Identifier: MIT
// How each family of detectors lays its boxes out in its outputs.
#pragma once

#include "tools/cli/detections.h"

namespace rocket::cli {

struct Candidates {
  Detections found;         // They are in no order, and some may not be finite.
  bool suppressed = false;  // The model has dropped the boxes that overlap better ones.
};

// Each returns the boxes that reach `threshold`, or nothing if the outputs have other shapes.
using BoxReader = std::optional<Candidates>(const Inference& run, const ImageShape& image,
                                            double threshold);
BoxReader ReadSsd, ReadYolo, ReadYolox, ReadYoloNas, ReadDfine, ReadRfDetr;

// Returns 8 or 5 for the version of YOLO whose usual layout the output has, and otherwise 0.
int YoloVersion(const ImageShape& image, const Shape& output);

// Returns the real values of a tensor that has its data.
std::vector<float> RealValues(const Tensor& tensor);

}  // namespace rocket::cli
