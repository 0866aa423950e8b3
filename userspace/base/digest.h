// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <string_view>

#include "userspace/base/bytes.h"

namespace rocket {

// A 128-bit hash of a sequence of parts. It tells contents apart, but resists no attacker.
class Digest {
 public:
  static constexpr size_t kLength = 32;

  Digest& Add(ByteView part);
  Digest& Add(std::string_view part) {
    return Add({reinterpret_cast<const uint8_t*>(part.data()), part.size()});
  }

  // Returns it as kLength hexadecimal digits.
  std::string Text() const;

 private:
  uint64_t state_[2] = {};
};

}  // namespace rocket
