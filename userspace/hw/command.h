// SPDX-License-Identifier: MIT
// The format of a command word, which is the same on every chip. A task is a run of these words,
// and each word writes one register.
#pragma once

#include <cstddef>
#include <cstdint>

namespace rocket::hw {

// A word's target usually names a block. These targets do not.
inline constexpr uint16_t kTargetSync = 0x0041;
inline constexpr uint16_t kTargetEnable = 0x0081;

// Every block has these two registers at the same offsets from its base.
inline constexpr uint16_t kPointerOffset = 0x004;
inline constexpr uint16_t kEnableOffset = 0x008;

// A task's address is a multiple of this many bytes.
inline constexpr size_t kTaskAlignment = 16;
// A task ends in a trailer of this many words, which starts its blocks and links to the next task.
inline constexpr size_t kTrailerWords = 4;

struct Command {
  uint16_t target;
  uint16_t offset;
  uint32_t value;

  static constexpr Command FromWord(uint64_t word) {
    return {static_cast<uint16_t>(word >> 48), static_cast<uint16_t>(word),
            static_cast<uint32_t>(word >> 16)};
  }
  constexpr uint64_t word() const {
    return uint64_t{target} << 48 | uint64_t{value} << 16 | offset;
  }
};

// Where a task lies in the NPU's address space. `words` includes the trailer.
struct TaskLocation {
  uint32_t address;
  uint32_t words;
};

}  // namespace rocket::hw
