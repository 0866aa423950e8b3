// SPDX-License-Identifier: MIT
// Cameras store a JPEG as the sensor saw it, and note which way is up.
#pragma once

#include "userspace/base/bytes.h"

namespace rocket::cli {

// How to read the stored pixels to see the picture upright.
struct Orientation {
  bool transposed = false;  // Stored columns are the picture's rows.
  bool from_right = false;
  bool from_bottom = false;
};

// As stored, unless `file` is a JPEG with a readable note that says otherwise.
Orientation ExifOrientation(ByteView file);

}  // namespace rocket::cli
