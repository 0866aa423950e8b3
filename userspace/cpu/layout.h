// SPDX-License-Identifier: MIT
// Between a model's NHWC tensors and the NPU's cubes.
#pragma once

#include "userspace/graph/cube.h"
#include "userspace/graph/operators.h"

namespace rocket::cpu {

// Writes each group that holds a channel. Its lanes past the last channel get the zero point.
void Pack(const Tensor& tensor, ByteView nhwc, const CubeLayout& layout, ByteSpan cube);

void Unpack(const Tensor& tensor, ByteView cube, const CubeLayout& layout, ByteSpan nhwc);

// Runs an operator that treats all channels alike on cubes as they lie, a group at a time. The
// tensors are of eight bits, and have the same batch and channels.
struct CubeInput {
  ByteView bytes;
  CubeLayout layout;
};
void RunInCubes(std::span<const Tensor> tensors, const Operator& op,
                std::span<const CubeInput> inputs, ByteSpan output, const CubeLayout& layout);

}  // namespace rocket::cpu
