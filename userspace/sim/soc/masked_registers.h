// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <map>

namespace rocket::soc {

// Rockchip's control registers: the high half of a write says which bits of the low half change.
class MaskedRegisters {
 public:
  uint32_t Read(uint32_t offset) const {
    const auto found = values_.find(offset);
    return found == values_.end() ? 0 : found->second;
  }

  void Write(uint32_t offset, uint32_t value) {
    const uint32_t mask = value >> 16;
    values_[offset] = (Read(offset) & ~mask) | (value & mask);
  }

  void Set(uint32_t offset, uint16_t value) { values_[offset] = value; }
  bool Bit(uint32_t offset, int bit) const { return Read(offset) >> bit & 1; }

 private:
  std::map<uint32_t, uint32_t> values_;
};

}  // namespace rocket::soc
