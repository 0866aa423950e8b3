// SPDX-License-Identifier: MIT
// Decodes PNG, JPEG and BMP files.
#pragma once

#include "userspace/base/bytes.h"

namespace rocket::cli {

inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

// Holds RGB pixels, row by row from the top.
struct Image {
  static constexpr int kChannels = 3;

  int width;
  int height;
  Bytes pixels;
};

// Returns whether the file starts like an image. The first 18 bytes are enough to tell.
bool StartsAsImage(ByteView file);
// Also checks the structure that follows, so that raw data with such a start is not taken for one.
bool IsImage(ByteView file);

// Returns the image upright and without alpha. Throws if the file is damaged or truncated.
Image DecodeImage(ByteView file, int64_t most_pixels = kMaxPixels);

}  // namespace rocket::cli
