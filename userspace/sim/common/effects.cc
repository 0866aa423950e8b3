// SPDX-License-Identifier: MIT
#include "userspace/sim/common/effects.h"

#include <fmt/core.h>

#include <algorithm>

namespace rocket::sim {

void Effects::Note(int hazard, const hw::Field& field, std::string_view why) {
  std::string note =
      fmt::format("{}{}: {} ({:#06x}) {}", series_, hazard, field.name, field.offset, why);
  if (notes_.empty() || notes_.back() != note) notes_.push_back(std::move(note));
}

void Effects::Damage(int hazard, const hw::Field& field, std::string_view why, Outcome outcome,
                     Region region) {
  Note(hazard, field, why);
  damage_.emplace_back(region, outcome);
}

void Effects::Spoil(const std::string& why, Outcome outcome, Region region) {
  notes_.push_back(why);
  damage_.emplace_back(region, outcome);
}

void Effects::Hang(int hazard, const hw::Field& field, std::string_view why) {
  Note(hazard, field, why);
  hangs_ = true;
}

void Effects::Abandon(int hazard, const hw::Field& field, std::string_view why, Outcome outcome) {
  Damage(hazard, field, why, outcome);
  throw Abandoned{};
}

Outcome Effects::OutcomeOf(int channel, int row, int column) const {
  Outcome worst = Outcome::kRight;
  for (const auto& [region, outcome] : damage_) {
    if (channel >= region.first_channel && channel < region.end_channel &&
        row >= region.first_row && column >= region.first_column) {
      worst = std::max(worst, outcome);
    }
  }
  return worst;
}

}  // namespace rocket::sim
