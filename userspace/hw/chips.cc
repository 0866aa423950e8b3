// SPDX-License-Identifier: MIT
// The list of chips.
#include <algorithm>
#include <cctype>

#include "userspace/hw/chip.h"
#include "userspace/hw/rk3576/chip.h"

namespace rocket::hw {
namespace {

constexpr const Chip* kChips[] = {&rk3576::kChip};

}  // namespace

const Chip* FindChip(std::string_view name) {
  const auto upper = [](unsigned char letter) { return std::toupper(letter); };
  for (const Chip* chip : kChips) {
    if (std::ranges::equal(name, std::string_view(chip->name), {}, upper)) return chip;
  }
  return nullptr;
}

const Chip& DefaultChip() { return *kChips[0]; }

}  // namespace rocket::hw
