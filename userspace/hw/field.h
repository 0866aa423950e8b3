// SPDX-License-Identifier: MIT
// The types that registers.toml is generated into.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace rocket::hw {

enum class Encoding { kPlain, kMinusOne, kSigned, kAddress };
enum class Evidence { kSilicon, kVendor, kInferred, kUnknown };

struct Block {
  const char* name;
  uint16_t target;
  uint16_t base;
  uint32_t enable_mask;
};

struct Field {
  const char* name;
  uint16_t offset;
  int low;
  int width;
  Encoding encoding;
  std::optional<uint32_t> usual;  // As stored.
  Evidence evidence;

  constexpr uint32_t mask() const { return (UINT32_MAX >> (32 - width)) << low; }

  // `value` at the field's place in its register. Fails if it does not fit.
  uint32_t Encode(int64_t value) const;
  int64_t Decode(uint32_t register_value) const;
};

struct Register {
  const char* name;
  const Block* block;
  uint16_t offset;
  std::span<const Field* const> fields;
};

// In rising offset.
std::span<const Register> AllRegisters();

// Null if there is none.
const Register* FindRegister(uint32_t offset);

}  // namespace rocket::hw
