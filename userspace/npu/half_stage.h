// SPDX-License-Identifier: MIT
// What the DPU does to the sums of a layer in fp16, after it has added the bias.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "userspace/ir/ops/lowered.h"
#include "userspace/npu/target.h"

namespace rocket::npu {

struct Bounds {
  float min = -INFINITY;
  float max = INFINITY;

  static Bounds Of(Activation activation);
  // Returns the bounds that clamp as these and then `next` do.
  Bounds Then(Bounds next) const;
  bool clamps() const { return min > -INFINITY || max < INFINITY; }
};

// The steps are in the order in which they apply. A stage with a table has no clamp and no second
// operand.
struct HalfStage {
  std::vector<float> slopes;  // Negative values are multiplied by one slope, or by their channel's.
  Bounds clamp;
  std::optional<PiecewiseLinear> table;
  bool adds = false;  // A second tensor is added.
  Bounds last_clamp;  // Only a stage that adds has this.

  // Returns the stage that does this one's work and then that of `next`, if there is one.
  std::optional<HalfStage> Then(const HalfStage& next) const;
  // Declines unless `target` allows the Forms of the slopes, the clamps and the table.
  void RequireForms(const Target& target) const;
};

}  // namespace rocket::npu
