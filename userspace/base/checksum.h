// SPDX-License-Identifier: MIT
#pragma once

#include <array>

#include "userspace/base/bytes.h"

namespace rocket {

// This is zlib's CRC-32, which is too small a thing to link zlib for.
inline uint32_t Crc32(ByteView bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
      table[byte] = crc;
    }
    return table;
  }();
  uint32_t crc = UINT32_MAX;
  for (const uint8_t byte : bytes) crc = crc >> 8 ^ kTable[(crc ^ byte) & 0xff];
  return ~crc;
}

}  // namespace rocket
