// SPDX-License-Identifier: MIT
// Converts between a model's float32 tensors and the NPU's cubes of fp16. The host's data has the
// tensor's own layout, or if it is `planar`, one plane for each channel of each image.
#pragma once

#include <cmath>

#include "userspace/ir/cube.h"

namespace rocket::cpu {

// Both ends are NaN if any value is.
struct ValueRange {
  float least = INFINITY;
  float most = -INFINITY;

  float peak() const { return std::max(-least, most); }
};

// Writes each group that holds a channel. Its lanes past the last channel get 0.
ValueRange PackHalves(const Tensor& tensor, ByteView floats, bool planar, const CubeLayout& layout,
                      const WriteView& cube);

// Tells whether every value lies inside fp16's range. An NPU may mark an overflow by an infinity,
// or by the largest finite value.
bool UnpackHalves(const Tensor& tensor, const ReadView& cube, const CubeLayout& layout, bool planar,
                  ByteSpan floats);

}  // namespace rocket::cpu
