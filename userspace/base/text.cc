// SPDX-License-Identifier: MIT
#include "userspace/base/text.h"

#include <fmt/ranges.h>

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace rocket {
namespace {

// Returns the length of the printable character that `text` starts with, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3f);
  }
  // Anything less is an overlong form or, for two bytes, a control character.
  constexpr uint32_t kSmallest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kSmallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

void Tell(std::string_view message) {
  std::fprintf(stderr, "rocket: %s\n", Printable(message).c_str());
}

bool IsOn(std::string_view value) {
  return !value.empty() && value != "0" && value != "false" && value != "False";
}

bool EnvironmentFlag(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr && IsOn(value);
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

}  // namespace rocket
