// SPDX-License-Identifier: MIT
// The decoder of each format, for image_file.cc.
#pragma once

#include "tools/cli/image_file.h"

namespace rocket::cli {

struct StoredImage {
  Image image;
  Bytes exif;  // Empty if the file has none.
};

StoredImage DecodeJpeg(ByteView file, int64_t most_pixels);
StoredImage DecodePng(ByteView file, int64_t most_pixels);
StoredImage DecodeBmp(ByteView file, int64_t most_pixels);

void RequireSize(int64_t width, int64_t height, int64_t most_pixels);

}  // namespace rocket::cli
