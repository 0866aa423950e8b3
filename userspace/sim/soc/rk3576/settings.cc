// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/rk3576/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "userspace/base/error.h"
#include "userspace/sim/rk3588/task.h"

namespace rocket::soc::rk3576 {
namespace {

struct Knob {
  std::string_view name;
  int Settings::*value;
  // These name the values from 0 up. A setting without any takes a number.
  std::vector<std::string_view> words;
};

const Knob kKnobs[] = {
    {"soc", &Settings::soc, {"rk3576", "rk3588"}},
    {"isolation", &Settings::isolation, {"cores", "all", "off"}},
    {"settle-us", &Settings::settle_us},
    {"step-us", &Settings::step_us},
    {"half-reset", &Settings::half_reset, {"off", "on"}},
    {"weak-overlap", &Settings::weak_overlap, {"off", "on"}},
    {"lost-interrupts", &Settings::lost_interrupts},
    {"hangs", &Settings::hangs},
    {"late-ends", &Settings::late_ends},
    {"dma-errors", &Settings::dma_errors},
    {"faults", &Settings::faults},
    {"stray-interrupts", &Settings::stray_interrupts},
    {"failed-enable", &Settings::failed_enable},
};

int Parse(const Knob& knob, std::string_view text) {
  if (!knob.words.empty()) {
    const auto found = std::find(knob.words.begin(), knob.words.end(), text);
    Require(found != knob.words.end(), "the setting '{}' is one of {}, not '{}'", knob.name,
            fmt::join(knob.words, ", "), text);
    return found - knob.words.begin();
  }
  int value = -1;
  const char* const end = text.data() + text.size();
  Require(std::from_chars(text.data(), end, value).ptr == end && value >= 0,
          "the setting '{}' takes a whole number, not '{}'", knob.name, text);
  return value;
}

// Returns the items that name no knob.
std::string Apply(Settings& settings, std::string_view list) {
  std::vector<std::string_view> others;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    const std::string_view name = item.substr(0, item.find('='));
    const Knob* knob = std::ranges::find(kKnobs, name, &Knob::name);
    if (knob == std::end(kKnobs)) {
      others.push_back(item);
    } else {
      settings.*knob->value = Parse(*knob, item.substr(std::min(name.size() + 1, item.size())));
    }
  }
  return fmt::format("{}", fmt::join(others, ","));
}

}  // namespace

Settings::Settings(std::string_view list) {
  const std::string others = Apply(*this, list);
  assumptions = sim::Assumptions(
      soc == kRk3588 ? sim::rk3588::Questions() : sim::rk3576::Questions(), others);
}

void Settings::Change(std::string_view list) {
  Settings changed = *this;
  Require(Apply(changed, list).empty() && changed.soc == soc,
          "'{}' cannot be set while the machine runs", list);
  *this = changed;
}

}  // namespace rocket::soc::rk3576
