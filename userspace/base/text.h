// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rocket {

// Writes control characters and invalid UTF-8 as \xNN, so that a name that comes from a file
// stays text in a terminal, a table or JSON.
std::string Printable(std::string_view text);

// Prints a line for the user on standard error, since a host program's own log may hide it.
void Tell(std::string_view message);

// Returns whether a switch's value is anything but empty, 0 or false.
bool IsOn(std::string_view value);
bool EnvironmentFlag(const char* name);

std::string Join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace rocket
