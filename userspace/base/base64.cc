// SPDX-License-Identifier: MIT
#include "userspace/base/base64.h"

#include "userspace/base/error.h"

namespace rocket {
namespace {

constexpr std::string_view kDigits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

}  // namespace

std::string EncodeBase64(ByteView bytes) {
  std::string text;
  uint32_t pending = 0;
  int bits = 0;
  for (const uint8_t byte : bytes) {
    pending = pending << 8 | byte;
    for (bits += 8; bits >= 6; bits -= 6) text += kDigits[pending >> (bits - 6) & 63];
  }
  if (bits > 0) text += kDigits[pending << (6 - bits) & 63];
  text.resize(RoundUp(text.size(), 4), '=');
  return text;
}

Bytes DecodeBase64(std::string_view text) {
  Bytes bytes;
  uint32_t pending = 0;
  int bits = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const size_t value = kDigits.find(digit);
    Require(value != std::string_view::npos, "some data is not base64");
    pending = pending << 6 | value;
    for (bits += 6; bits >= 8; bits -= 8) bytes.push_back(pending >> (bits - 8));
  }
  return bytes;
}

}  // namespace rocket
