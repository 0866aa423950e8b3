// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rocket {

// `text` with control characters and invalid UTF-8 written as \xNN, so that a name from a file
// stays text in a terminal, a table or JSON.
std::string Printable(std::string_view text);

// Whether a switch's value is anything but empty, 0 or false.
bool IsOn(std::string_view value);
bool EnvironmentFlag(const char* name);

std::string Join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace rocket
