// SPDX-License-Identifier: MIT
#pragma once

#include <memory>

#include "userspace/npu/encoder.h"

namespace rocket::rk3588 {

std::unique_ptr<npu::Encoder> MakeEncoder(const Target& target);

}  // namespace rocket::rk3588
