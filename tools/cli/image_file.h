// SPDX-License-Identifier: MIT
// PNG, JPEG and BMP files as pixels.
#pragma once

#include "userspace/base/bytes.h"

namespace rocket::cli {

inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

// Red, green and blue, row by row from the top.
struct Image {
  static constexpr int kChannels = 3;

  int width;
  int height;
  Bytes pixels;
};

// Whether the file starts as an image does. 18 bytes are enough to tell.
bool StartsAsImage(ByteView file);
// Whether it also goes on as one, which raw data that starts so by chance does not.
bool IsImage(ByteView file);

// Upright, without alpha. A file that is damaged or cut short is an Error.
Image DecodeImage(ByteView file, int64_t most_pixels = kMaxPixels);

}  // namespace rocket::cli
