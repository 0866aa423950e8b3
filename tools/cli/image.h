// SPDX-License-Identifier: MIT
// PNG, JPEG and BMP files as a network's input.
#pragma once

#include "userspace/graph/tensor.h"

namespace rocket::cli {

bool IsImage(ByteView file);

// Upright, stretched to the tensor's size, grey or RGB, and spread over the whole of its type.
Bytes DecodeImage(ByteView file, const Tensor& tensor);

}  // namespace rocket::cli
