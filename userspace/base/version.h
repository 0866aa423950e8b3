// SPDX-License-Identifier: MIT
#pragma once

namespace rocket {

inline constexpr const char* kVersion = "0.1.0";

}  // namespace rocket
