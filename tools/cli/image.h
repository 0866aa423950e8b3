// SPDX-License-Identifier: MIT
// An image as a network's input.
#pragma once

#include <optional>

#include "tools/cli/image_file.h"
#include "userspace/ir/tensor.h"
#include "userspace/program/normalization.h"

namespace rocket::cli {

// How a tensor holds an image.
struct ImageShape {
  int width;
  int height;
  int channels;
  bool planar;  // NCHW.
};

std::optional<ImageShape> ImageShapeOf(const Tensor& tensor);

// How a network wants its images.
struct Preprocessing {
  Normalization normalization = Normalization::kWholeRange;
  bool letterbox = false;  // They keep their proportions between grey bars, and are not stretched.
};

// The pixels of a tensor that an image covers.
struct Area {
  int left, top, width, height;
};

Area AreaOf(const Image& image, const ImageShape& shape, Preprocessing how);

// At the tensor's size, and grey or RGB.
Bytes ToTensor(const Image& image, const Tensor& tensor, Preprocessing how);

struct RealRange {
  double least, most;
};

// The real values that any image could give the tensor, in any channel.
RealRange ImageRange(const Tensor& tensor, Normalization normalization);

}  // namespace rocket::cli
