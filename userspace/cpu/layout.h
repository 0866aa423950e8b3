// SPDX-License-Identifier: MIT
// Converts between a model's NHWC tensors and the NPU's cubes.
#pragma once

#include "userspace/ir/cube.h"
#include "userspace/ir/operators.h"

namespace rocket::cpu {

// These three are for eight-bit tensors.
//
// Writes each group that holds a channel. Its lanes past the last channel get the zero point.
void Pack(const Tensor& tensor, ByteView nhwc, const CubeLayout& layout, const WriteView& cube,
          bool as_unsigned = false);
// Packs `tensor`, each of whose pixels holds the elements of one `window` of `source`.
void PackWindows(const Tensor& source, ByteView nhwc, const Window& window, const Tensor& tensor,
                 const CubeLayout& layout, const WriteView& cube);

void Unpack(const Tensor& tensor, const ReadView& cube, const CubeLayout& layout, ByteSpan nhwc);

// These run an operator directly on the NPU's layout, if WorksInCubes() allows it.
struct CubeInput {
  ReadView bytes;
  CubeLayout layout;
};
void RunInCubes(std::span<const Tensor> tensors, const Operator& op,
                std::span<const CubeInput> inputs, const WriteView& output,
                const CubeLayout& layout);

}  // namespace rocket::cpu
