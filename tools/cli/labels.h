// SPDX-License-Identifier: MIT
// Reads files of class names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rocket::cli {

using Labels = std::vector<std::string>;

// Fails unless the text names as many classes as one of `counts`, perhaps after one for the
// background. A list that is off by one would otherwise name every class wrongly. If `counts` is
// empty, any count will do, and nothing is skipped.
Labels ParseLabels(std::string_view text, const std::vector<size_t>& counts);

}  // namespace rocket::cli
