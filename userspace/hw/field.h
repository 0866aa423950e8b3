// SPDX-License-Identifier: MIT
// The types that describe a chip's registers. generate.py turns each chip's registers.toml into
// constants of these types.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "userspace/hw/command.h"

namespace rocket::hw {

// How a field stores its value.
enum class Encoding { kPlain, kMinusOne, kSigned, kAddress };
// How a field's meaning is known. docs/registers.md explains each level.
enum class Evidence { kSilicon, kVendor, kInferred, kUnknown };

// A unit of a core that has a page of registers, such as the CNA or the DPU.
struct Block {
  const char* name;
  uint16_t target;  // Command words address the block by this number.
  uint16_t base;
  uint32_t enable_mask;  // It is 0 for the PC, which fetches tasks and takes no part in them.
};

struct Field {
  const char* name;
  uint16_t offset;  // The offset of the register that holds the field.
  int low;
  int width;
  Encoding encoding;
  std::optional<uint32_t> usual;  // The bits that a plain int8 task stores, if they never vary.
  Evidence evidence;

  constexpr uint32_t mask() const { return (UINT32_MAX >> (32 - width)) << low; }

  // Returns `value` shifted to the field's place in its register. Fails if it does not fit.
  uint32_t Encode(int64_t value) const;
  int64_t Decode(uint32_t register_value) const;
};

struct Register {
  const char* name;
  const Block* block;
  uint16_t offset;
  std::span<const Field* const> fields;
};

// All the registers of one chip.
struct RegisterMap {
  std::span<const Register> all;  // They are sorted by offset.

  // Returns null if no register has that offset.
  const Register* Find(uint32_t offset) const;
  // Returns the register that `command` writes, or null if there is none at its target and offset.
  const Register* WrittenBy(Command command) const;
  // Returns the blocks that `command` starts. The last word of a trailer can start several, and a
  // write to a block's own enable register starts that block.
  uint32_t BlocksEnabledBy(Command command) const;
};

}  // namespace rocket::hw
