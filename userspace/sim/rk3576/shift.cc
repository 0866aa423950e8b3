// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/shift.h"

#include <algorithm>
#include <cmath>

namespace rocket::sim::rk3576 {
namespace {

// On the RK3588, this bit of the stage's control word bypasses its ReLU.
constexpr uint32_t kSupposedFloorBypass = 1 << 6;

}  // namespace

Ties AssumedTies(const Task& task, std::string_view question) {
  if (task.Assumes(question, "up")) return Ties::kUp;
  return task.Assumes(question, "away") ? Ties::kAway : Ties::kToEven;
}

SignedShift::SignedShift(const Task& task, uint32_t word)
    : positive_(word & 0x3f),
      negative_(task.Assumes("floor", "shift-word") ? word >> 8 & 0x3f : positive_),
      ties_(AssumedTies(task, "shift-ties")),
      floors_(task.Assumes("floor", "coefficient-a") ||
              (task.Assumes("floor", "enable-bit") &&
               !(task.regs.Peek(dpu::kBsControl) & kSupposedFloorBypass))) {}

int64_t SignedShift::Apply(int64_t product) const {
  return std::clamp<int64_t>(RoundShift(product, product >= 0 ? positive_ : negative_, ties_),
                             floors_ ? 0 : INT32_MIN, INT32_MAX);
}

bool SignedShift::FillIn(PlainStage& stage) const {
  stage.positive_factor = std::ldexp(1.0, -positive_);
  stage.negative_factor = std::ldexp(1.0, -negative_);
  return ties_ == Ties::kToEven && !floors_;
}

}  // namespace rocket::sim::rk3576
