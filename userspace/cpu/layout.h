// SPDX-License-Identifier: MIT
// Between a model's NHWC tensors and the NPU's cubes.
#pragma once

#include "userspace/graph/cube.h"

namespace rocket::cpu {

// Writes each group that holds a channel. Its lanes past the last channel get the zero point.
void Pack(const Tensor& tensor, ByteView nhwc, const CubeLayout& layout, ByteSpan cube);

void Unpack(const Tensor& tensor, ByteView cube, const CubeLayout& layout, ByteSpan nhwc);

}  // namespace rocket::cpu
