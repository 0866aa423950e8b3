// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <string_view>

#include "userspace/base/bytes.h"

namespace rocket {

std::string EncodeBase64(ByteView bytes);
Bytes DecodeBase64(std::string_view text);

}  // namespace rocket
