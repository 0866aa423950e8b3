// SPDX-License-Identifier: MIT
#include "tools/cli/exif.h"

namespace rocket::cli {
namespace {

constexpr uint32_t kStartOfImage = 0xffd8;
constexpr uint32_t kStartOfScan = 0xffda;
constexpr uint32_t kExifSegment = 0xffe1;
constexpr uint32_t kExifName = 0x45786966;  // "Exif", then two zeros, then a TIFF file.
constexpr uint32_t kOrientationTag = 0x0112;
constexpr size_t kEntryBytes = 12;

// 0 past the end.
uint32_t Number(ByteView bytes, size_t at, size_t size, bool big_endian = true) {
  uint32_t value = 0;
  for (size_t i = 0; i < size && at + size <= bytes.size(); ++i) {
    value = value << 8 | bytes[at + (big_endian ? i : size - 1 - i)];
  }
  return value;
}

Orientation FromTiff(ByteView tiff) {
  const bool big_endian = Number(tiff, 0, 1) == 'M';
  const size_t directory = Number(tiff, 4, 4, big_endian);
  for (size_t i = 0; i < Number(tiff, directory, 2, big_endian); ++i) {
    const size_t entry = directory + 2 + i * kEntryBytes;
    if (Number(tiff, entry, 2, big_endian) != kOrientationTag) continue;
    const uint32_t code = Number(tiff, entry + 8, 2, big_endian);
    return {.transposed = code >= 5 && code <= 8,
            .from_right = code == 2 || code == 3 || code == 7 || code == 8,
            .from_bottom = code == 3 || code == 4 || code == 6 || code == 7};
  }
  return {};
}

}  // namespace

Orientation ExifOrientation(ByteView file) {
  if (Number(file, 0, 2) != kStartOfImage) return {};
  for (size_t at = 2; at + 10 < file.size(); at += 2 + Number(file, at + 2, 2)) {
    const uint32_t marker = Number(file, at, 2);
    if (marker == kStartOfScan) break;
    if (marker == kExifSegment && Number(file, at + 4, 4) == kExifName) {
      return FromTiff(file.subspan(at + 10));
    }
  }
  return {};
}

}  // namespace rocket::cli
