// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <vector>

#include "userspace/hw/chip.h"

namespace rocket::hw {

// Collects a task's field values and packs them into command words.
class RegisterSet {
 public:
  explicit RegisterSet(const Chip& chip) : chip_(&chip) {}

  void Set(const Field& field, int64_t value) { values_[&field] = field.Encode(value); }

  // Sets several fields alike, since several blocks each hold a copy of some sizes.
  void Set(std::initializer_list<const Field*> fields, int64_t value) {
    for (const Field* field : fields) Set(*field, value);
  }

  // Returns words that write every register of `blocks`, in the vendor's order and without a
  // trailer. Registers keep their values from job to job, so none may be left out. An unset field
  // takes its usual value.
  std::vector<uint64_t> Words(uint32_t blocks) const;

 private:
  uint64_t Word(const Register& reg) const;

  const Chip* chip_;
  std::map<const Field*, uint32_t> values_;
};

}  // namespace rocket::hw
