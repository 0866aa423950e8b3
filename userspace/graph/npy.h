// SPDX-License-Identifier: MIT
// NumPy's file format for one array.
#pragma once

#include "userspace/graph/tensor.h"

namespace rocket {

bool IsNpy(ByteView file);

// The array must have the tensor's type and, leading ones aside, its shape.
Bytes DecodeNpy(ByteView file, const Tensor& tensor);

Bytes EncodeNpy(const Tensor& tensor, ByteView data);

}  // namespace rocket
