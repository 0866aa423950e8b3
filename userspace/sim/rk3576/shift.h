// SPDX-License-Identifier: MIT
// The right shifts with which the NPU's integer stages divide, and how they round.
#pragma once

#include "userspace/sim/rk3576/plain_stage.h"
#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

enum class Ties { kToEven, kUp, kAway };

// Returns the rule that the sim's settings give as the answer to `question`.
Ties AssumedTies(const Task& task, std::string_view question);

// Returns value / 2^shift, rounded to the nearest. The magnitude of `value` must be below 2^62.
inline int64_t RoundShift(int64_t value, int shift, Ties ties) {
  if (shift == 0) return value;
  const bool tie_goes_up =
      ties == Ties::kToEven ? (value >> shift & 1) != 0 : ties == Ties::kUp || value >= 0;
  return (value + (int64_t{1} << (shift - 1)) - 1 + tie_goes_up) >> shift;
}

// Applies the shift word, which has one shift for positive values and one for negative values.
class SignedShift {
 public:
  SignedShift(const Task& task, uint32_t word);

  // The result saturates to 32 bits.
  int64_t Apply(int64_t product) const;
  // Sets its part of `stage`. Returns false if PlainStage cannot do what it does.
  // Converter::FillIn() works alike.
  bool FillIn(PlainStage& stage) const;

 private:
  int positive_;
  int negative_;
  Ties ties_;
  bool floors_;
};

}  // namespace rocket::sim::rk3576
