// SPDX-License-Identifier: MIT
#include "userspace/hw/register_set.h"

#include <algorithm>

#include "userspace/base/error.h"

namespace rocket::hw {

uint64_t RegisterSet::Word(const Register& reg) const {
  uint32_t value = 0;
  for (const Field* field : reg.fields) {
    if (const auto found = values_.find(field); found != values_.end()) {
      value |= found->second;
    } else if (field->usual) {
      value |= *field->usual << field->low;
    } else {
      Fail(ErrorKind::kInternal, "{} was not set", field->name);
    }
  }
  return Command{reg.block->target, reg.offset, value}.word();
}

std::vector<uint64_t> RegisterSet::Words(uint32_t blocks) const {
  std::vector<uint64_t> words;
  std::vector<const Register*> pointers;
  for (const Field* field : chip_->opening_fields) {
    const Register& reg = *chip_->registers->Find(field->offset);
    if (!(reg.block->enable_mask & blocks)) continue;
    words.push_back(Word(reg));
    // A second write to a block's pointer could select its other group of registers.
    if (reg.offset == reg.block->base + kPointerOffset) pointers.push_back(&reg);
  }
  for (const Register& reg : chip_->registers->all) {
    if ((reg.block->enable_mask & blocks) && std::ranges::count(pointers, &reg) == 0)
      words.push_back(Word(reg));
  }
  return words;
}

}  // namespace rocket::hw
