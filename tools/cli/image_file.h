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

// The rest of this file is for the decoders of the three formats.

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
