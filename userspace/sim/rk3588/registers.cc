// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/registers.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3588 {

int64_t Registers::OneOf(const hw::Field& field, std::initializer_list<int64_t> known) const {
  const int64_t value = (*this)[field];
  if (std::ranges::count(known, value) > 0) return value;
  Stall("{} ({:#06x}) is {:#x}; the model knows only {:#x} here", field.name, field.offset, value,
        fmt::join(known, " or "));
}

void Registers::Expect(std::initializer_list<const hw::Field*> fields, int64_t value) const {
  for (const hw::Field* field : fields) OneOf(*field, {value});
}

void Registers::ExpectUsual(std::initializer_list<const hw::Field*> fields) const {
  for (const hw::Field* field : fields)
    OneOf(*field, {field->Decode(field->usual.value() << field->low)});
}

int64_t Registers::Aligned(const hw::Field& field) const {
  StallUnless((*this)[field] % 16 == 0, field, "is not a multiple of 16");
  return (*this)[field];
}

void Registers::ExpectKnownBits(uint32_t blocks) const {
  for (const hw::Register& reg : kRegisters.all) {
    if (!(reg.block->enable_mask & blocks)) continue;
    uint32_t stray = values_[IndexOf(reg)];
    for (const hw::Field* field : reg.fields) {
      stray &= ~field->mask();
      if (field->evidence == hw::Evidence::kUnknown) ExpectUsual({field});
    }
    if (stray != 0)
      Stall("K14: {} ({:#06x}) has bits {:#x} in no field", reg.name, reg.offset, stray);
  }
}

void StallUnless(bool known, const hw::Field& field, const char* otherwise) {
  if (!known) Stall("{} ({:#06x}) {}", field.name, field.offset, otherwise);
}

}  // namespace rocket::sim::rk3588
