// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/npu/encoder.h"

namespace rocket::rk3576 {

std::unique_ptr<npu::Encoder> MakeEncoder();

}  // namespace rocket::rk3576
