// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/json.h"
#include "userspace/lab/rk3576/case.h"

namespace rocket::evidence::rk3576 {

// Sets `layer.graph` to the convolution that the vendor's constants stand for. The weights' order
// comes from the file's own `native_shape`; their scales, zero points and biases from the tables.
void UnpackConvolution(const Case& whole, const Convolution& conv, const Tensor& input,
                       const Tensor& output, ByteView stored, const Json& native_shape,
                       Layer& layer);

}  // namespace rocket::evidence::rk3576
