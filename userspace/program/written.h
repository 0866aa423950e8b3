// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace rocket {

// Which bytes of one buffer have been written, and which still hold a fill.
class WrittenBytes {
 public:
  static constexpr int kData = -1;

  // `content` is a fill's byte, or kData.
  void Mark(int64_t offset, int64_t size, int content = kData);
  void Forget(int64_t offset, int64_t size) { Mark(offset, size, kNothing); }

  std::optional<int64_t> FirstGap(int64_t offset, int64_t size) const;
  // The first written byte from `offset` on, or `end`.
  int64_t EndOfGap(int64_t offset, int64_t end) const;
  bool HasOtherFill(int64_t offset, int64_t size, uint8_t value) const;

 private:
  static constexpr int kNothing = -2;

  // Each content holds from its key to the next.
  std::map<int64_t, int> runs_{{0, kNothing}};
};

}  // namespace rocket
