// SPDX-License-Identifier: MIT
// PNG, JPEG and BMP files as a network's input.
#pragma once

#include <optional>

#include "userspace/graph/tensor.h"
#include "userspace/program/normalization.h"

namespace rocket::cli {

struct Image {
  int width;
  int height;
  int channels;
  Bytes pixels;
};

// How a tensor holds an image.
struct ImageShape {
  int width;
  int height;
  int channels;
  bool planar;  // NCHW.
};

std::optional<ImageShape> ImageShapeOf(const Tensor& tensor);

bool IsImage(ByteView file);

// Upright, stretched to the tensor's size, and grey or RGB.
Bytes DecodeImage(ByteView file, const Tensor& tensor, Normalization normalization);

// Upright and RGB, at its own size.
Image DecodeImage(ByteView file);

}  // namespace rocket::cli
