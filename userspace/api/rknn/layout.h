// SPDX-License-Identifier: MIT
// The API's three layouts are one: the channels come in groups, and each group is an NHWC image.
// NHWC has a single group, and NCHW has one for each channel.
#pragma once

#include "userspace/ir/tensor.h"

namespace rocket::rknn_api {

// A tensor whose rank is not 4 counts as one row of one channel.
struct Sizes {
  size_t batch, channels, height, width;

  size_t elements() const { return batch * channels * height * width; }
};

struct Layout {
  size_t group;        // A pixel has so many channels side by side.
  size_t rows, pitch;  // A plane has so many rows, and a row so many pixels, padding included.

  size_t Groups(const Sizes& sizes) const { return DivideUp(sizes.channels, group); }
  size_t Elements(const Sizes& sizes) const {
    return sizes.batch * Groups(sizes) * rows * pitch * group;
  }
  bool operator==(const Layout&) const = default;
};

// Copies each element, of 1, 2, 4 or 8 bytes, to its place in another layout. It leaves the padding
// of `out` as it is.
void Rearrange(const Sizes& sizes, size_t element_bytes, const Layout& from, ByteView in,
               const Layout& to, ByteSpan out);

}  // namespace rocket::rknn_api
