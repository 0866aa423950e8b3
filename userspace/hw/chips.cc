// SPDX-License-Identifier: MIT
// The list of chips.
#include "userspace/hw/chip.h"
#include "userspace/hw/rk3576/chip.h"

namespace rocket::hw {
namespace {

constexpr const Chip* kChips[] = {&rk3576::kChip};

}  // namespace

const Chip* FindChip(std::string_view name) {
  for (const Chip* chip : kChips) {
    if (name == chip->name) return chip;
  }
  return nullptr;
}

const Chip& DefaultChip() { return *kChips[0]; }

}  // namespace rocket::hw
