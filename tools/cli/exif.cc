// SPDX-License-Identifier: MIT
#include "tools/cli/exif.h"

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

}  // namespace

Orientation ExifOrientation(ByteView exif) {
  const ByteView tiff = exif.subspan(AsText(exif).starts_with(kExifMark) ? kExifMark.size() : 0);
  const bool big_endian = Number(tiff, 0, 1) == 'M';
  const size_t directory = Number(tiff, 4, 4, big_endian);
  for (size_t i = 0; i < Number(tiff, directory, 2, big_endian); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (Number(tiff, entry, 2, big_endian) != kOrientationTag) continue;
    // It should have 16 bits, but some writers give it 32.
    const size_t size = Number(tiff, entry + 2, 2, big_endian) == kLongType ? 4 : 2;
    const uint32_t code = Number(tiff, entry + 8, size, big_endian);
    return {.transposed = code >= 5 && code <= 8,
            .from_right = code == 2 || code == 3 || code == 7 || code == 8,
            .from_bottom = code == 3 || code == 4 || code == 6 || code == 7};
  }
  return {};
}

}  // namespace rocket::cli
