// SPDX-License-Identifier: MIT
#include "userspace/npu/half_stage.h"

#include <algorithm>

#include "userspace/npu/decline.h"

namespace rocket::npu {

Bounds Bounds::Of(Activation activation) {
  return {static_cast<float>(Activate(activation, -HUGE_VAL)),
          static_cast<float>(Activate(activation, HUGE_VAL))};
}

Bounds Bounds::Then(Bounds next) const {
  const auto through = [&](float value) { return std::min(std::max(value, next.min), next.max); };
  // Adding 0 turns a bound of -0, whose bits the NPU would take for no bound at all, into +0.
  return {through(min) + 0.0f, through(max) + 0.0f};
}

std::optional<HalfStage> HalfStage::Then(const HalfStage& next) const {
  if (table) return std::nullopt;
  HalfStage both = *this;
  if (!next.slopes.empty()) {
    if (!slopes.empty() || clamp.clamps() || adds) return std::nullopt;
    both.slopes = next.slopes;
  }
  Bounds& latest = adds ? both.last_clamp : both.clamp;
  latest = latest.Then(next.clamp);
  if (next.table) {
    if (both.clamp.clamps() || adds) return std::nullopt;
    both.table = next.table;
  }
  if (next.adds) {
    if (adds) return std::nullopt;
    both.adds = true;
    both.last_clamp = next.last_clamp;
  }
  return both;
}

void HalfStage::RequireForms(const Target& target) const {
  if (!slopes.empty()) DeclineUnlessAllowed(target, Form::kFp16Prelu);
  for (const Bounds& bounds : {clamp, last_clamp}) {
    if (bounds.clamps()) DeclineUnlessAllowed(target, Form::kFp16Clamps);
    DeclineUnless(!bounds.clamps() || bounds.min == 0 || !target.chip->habits.clamps_from_zero,
                  "the NPU's lower bound can only be 0");
    if ((bounds.min < 0 && bounds.min > -INFINITY) || bounds.max < 0)
      DeclineUnlessAllowed(target, Form::kFp16NegativeClamp);
  }
  if (table) DeclineUnlessAllowed(target, Form::kTable);
  if (table) DeclineUnlessAllowed(target, Form::kFp16Table);
}

}  // namespace rocket::npu
