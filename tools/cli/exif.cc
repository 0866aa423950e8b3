// SPDX-License-Identifier: MIT
// Cameras store an image as the sensor saw it, and note which way is up.
#include <algorithm>

#include "tools/cli/image_file.h"

namespace rocket::cli {
namespace {

constexpr uint32_t kOrientationTag = 0x0112;
constexpr uint32_t kLongType = 4;
constexpr size_t kEntryBytes = 12;

// Reads an unsigned number, or returns 0 if it lies past the end.
uint32_t Number(ByteView bytes, size_t at, size_t size, bool big_endian = true) {
  uint32_t value = 0;
  for (size_t i = 0; i < size && at + size <= bytes.size(); ++i) {
    value = value << 8 | bytes[at + (big_endian ? i : size - 1 - i)];
  }
  return value;
}

// Returns EXIF's code for the orientation, or 0 if there is none.
uint32_t Orientation(ByteView exif) {
  const ByteView tiff = exif.subspan(AsText(exif).starts_with(kExifMark) ? kExifMark.size() : 0);
  const bool big_endian = Number(tiff, 0, 1) == 'M';
  const size_t directory = Number(tiff, 4, 4, big_endian);
  for (size_t i = 0; i < Number(tiff, directory, 2, big_endian); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (Number(tiff, entry, 2, big_endian) != kOrientationTag) continue;
    // It should have 16 bits, but some writers give it 32.
    const size_t size = Number(tiff, entry + 2, 2, big_endian) == kLongType ? 4 : 2;
    return Number(tiff, entry + 8, size, big_endian);
  }
  return 0;
}

}  // namespace

Image Upright(StoredImage stored) {
  const uint32_t code = Orientation(stored.exif);
  if (code < 2 || code > 8) return std::move(stored.image);
  const auto& [width, height, pixels] = stored.image;
  const bool transposed = code >= 5;
  Image upright{transposed ? height : width, transposed ? width : height, Bytes(pixels.size())};
  auto to = upright.pixels.begin();
  for (int64_t row = 0; row < upright.height; ++row) {
    for (int64_t column = 0; column < upright.width; ++column) {
      int64_t x = transposed ? row : column, y = transposed ? column : row;
      if (code == 2 || code == 3 || code == 7 || code == 8) x = width - 1 - x;
      if (code == 3 || code == 4 || code == 6 || code == 7) y = height - 1 - y;
      to = std::copy_n(&pixels[(y * width + x) * Image::kChannels], Image::kChannels, to);
    }
  }
  return upright;
}

}  // namespace rocket::cli
