// SPDX-License-Identifier: MIT
#pragma once

#include <cstddef>
#include <functional>

namespace rocket {

// Long work calls this to say how far it has come. It may be empty.
using Progress = std::function<void(size_t done, size_t total)>;

}  // namespace rocket
