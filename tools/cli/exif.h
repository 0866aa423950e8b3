// SPDX-License-Identifier: MIT
// Cameras store an image as the sensor saw it, and note which way is up.
#pragma once

#include "userspace/base/bytes.h"

namespace rocket::cli {

// How to read the stored pixels to see the picture upright.
struct Orientation {
  bool transposed = false;  // Stored columns are the picture's rows.
  bool from_right = false;
  bool from_bottom = false;
};

// In a JPEG, and in some PNGs, EXIF data has this in front.
inline constexpr std::string_view kExifMark{"Exif\0\0", 6};

// Returns the orientation that `exif` records, or the stored one if it has no readable record.
Orientation ExifOrientation(ByteView exif);

}  // namespace rocket::cli
