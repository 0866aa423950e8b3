// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <functional>

namespace rocket {

// Told how far long work has come. It may be empty.
using Progress = std::function<void(size_t done, size_t total)>;

}  // namespace rocket
