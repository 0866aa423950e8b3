// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <map>
#include <optional>

namespace rocket {

// Tracks which bytes of one buffer have been written, and which still hold the value of a fill.
class WrittenBytes {
 public:
  static constexpr int kData = -1;

  // `content` is a fill's byte, or kData.
  void Mark(int64_t offset, int64_t size, int content = kData);
  void Forget(int64_t offset, int64_t size) { Mark(offset, size, kNothing); }

  std::optional<int64_t> FirstGap(int64_t offset, int64_t size) const;
  // Returns the first written byte from `offset` on, or `end` if there is none before it.
  int64_t EndOfGap(int64_t offset, int64_t end) const;
  bool AnyWritten(int64_t offset, int64_t size) const {
    return EndOfGap(offset, offset + size) < offset + size;
  }
  bool HasOtherFill(int64_t offset, int64_t size, uint8_t value) const;

 private:
  static constexpr int kNothing = -2;

  // Each entry gives the content of the bytes from its key up to the next key.
  std::map<int64_t, int> runs_{{0, kNothing}};
};

}  // namespace rocket
