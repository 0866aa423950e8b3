// SPDX-License-Identifier: MIT
// Declares the decoder of each format, and what they share.
#pragma once

#include "tools/cli/image_file.h"

namespace rocket::cli {

// In a JPEG, and in some PNGs, EXIF data has this in front.
inline constexpr std::string_view kExifMark{"Exif\0\0", 6};

struct StoredImage {
  Image image;
  Bytes exif;  // It is empty if the file has none.
};

StoredImage DecodeJpeg(ByteView file, int64_t most_pixels);
StoredImage DecodePng(ByteView file, int64_t most_pixels);
StoredImage DecodeBmp(ByteView file, int64_t most_pixels);

// Turns the image as its EXIF data says. If that has no readable orientation, it stays as it is.
Image Upright(StoredImage stored);

void RequireSize(int64_t width, int64_t height, int64_t most_pixels);

}  // namespace rocket::cli
