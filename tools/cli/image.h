// SPDX-License-Identifier: MIT
// Converts an image to a network's input.
#pragma once

#include <optional>

#include "tools/cli/image_file.h"
#include "userspace/passes/calibration/samples.h"
#include "userspace/program/normalization.h"

namespace rocket::cli {

// Says how a tensor holds an image.
struct ImageShape {
  int width;
  int height;
  int channels;
  bool planar;  // It is true for NCHW, and false for NHWC.
};

std::optional<ImageShape> ImageShapeOf(const Tensor& tensor);

// Says how a network wants its images.
struct Preprocessing {
  Normalization normalization = Normalization::kWholeRange;
  bool letterbox = false;  // The image is padded with grey bars instead of being stretched.
};

// These are the pixels of a tensor that an image covers.
struct Area {
  int left, top, width, height;
};

Area AreaOf(const Image& image, const ImageShape& shape, Preprocessing how);

// Resizes the image to the tensor's size, and converts it to grey or RGB as the tensor needs.
Bytes ToTensor(const Image& image, const Tensor& tensor, Preprocessing how);

// Returns the range of real values that any image could give the tensor, over all channels.
Interval ImageRange(const Tensor& tensor, Normalization normalization);

}  // namespace rocket::cli
