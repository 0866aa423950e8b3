// SPDX-License-Identifier: MIT
// How the NPU stores a feature map: as int8, in planes ("groups") of 16-byte atoms, each atom
// holding 16 channels of one pixel.
#pragma once

#include "userspace/graph/tensor.h"

namespace rocket {

inline constexpr int kAtomBytes = 16;
inline constexpr int kGroupChannels = 16;

// What to subtract from a stored value or zero point of an eight-bit type to get the NPU's int8.
constexpr int Int8Shift(DataType type) { return type == DataType::kUint8 ? 128 : 0; }

inline int Int8ZeroPoint(const Tensor& tensor, int channel = 0) {
  return tensor.quantization.zero_point(channel) - Int8Shift(tensor.type);
}

struct CubeLayout {
  int64_t groups;        // For each image of the batch.
  int64_t group_stride;  // In atoms; at least the plane's pixels.
  // A packed image instead: one group, in which pixels of up to four channels follow one another.
  bool interleaved = false;

  int64_t Offset(int image, int64_t group, int64_t pixel = 0) const {
    return ((image * groups + group) * group_stride + pixel) * kAtomBytes;
  }
  int64_t Size(int batch) const { return Offset(batch, 0); }
};

}  // namespace rocket
