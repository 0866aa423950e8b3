// SPDX-License-Identifier: MIT
#include "userspace/sim/common/effects.h"

#include <fmt/core.h>

#include <algorithm>

namespace rocket::sim {

void Effects::Note(int hazard, const hw::Field& field, std::string_view why) {
  std::string note = fmt::format("H{}: {} ({:#06x}) {}", hazard, field.name, field.offset, why);
  if (notes_.empty() || notes_.back() != note) notes_.push_back(std::move(note));
}

void Effects::Damage(int hazard, const hw::Field& field, std::string_view why, Fate fate,
                     Region region) {
  Note(hazard, field, why);
  damage_.emplace_back(region, fate);
}

void Effects::Hang(int hazard, const hw::Field& field, std::string_view why) {
  Note(hazard, field, why);
  hangs_ = true;
}

void Effects::Abandon(int hazard, const hw::Field& field, std::string_view why, Fate fate) {
  Damage(hazard, field, why, fate);
  throw Abandoned{};
}

Fate Effects::FateOf(int channel, int row, int column) const {
  Fate worst = Fate::kRight;
  for (const auto& [region, fate] : damage_) {
    if (channel >= region.first_channel && channel < region.end_channel &&
        row >= region.first_row && column >= region.first_column) {
      worst = std::max(worst, fate);
    }
  }
  return worst;
}

}  // namespace rocket::sim
