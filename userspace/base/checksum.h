// SPDX-License-Identifier: MIT
#pragma once

#include <array>

#include "userspace/base/bytes.h"

namespace rocket {

// This is zlib's CRC-32, which is too small a thing to link zlib for.
inline uint32_t Crc32(ByteView bytes) {
  // Table k gives what a byte adds when k more bytes follow it, so that eight are taken at a time.
  static constexpr auto kTables = [] {
    std::array<std::array<uint32_t, 256>, 8> tables{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : tables) {
        for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * 0xedb88320;
        table[byte] = crc;
      }
    }
    return tables;
  }();
  uint32_t crc = UINT32_MAX;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const uint64_t word = Load<uint64_t>(bytes, 0) ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= kTables[7 - i][word >> 8 * i & 0xff];
  }
  for (const uint8_t byte : bytes) crc = crc >> 8 ^ kTables[0][(crc ^ byte) & 0xff];
  return ~crc;
}

}  // namespace rocket
