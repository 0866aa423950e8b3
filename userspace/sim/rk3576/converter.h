// SPDX-License-Identifier: MIT
// The DPU's integer stages after the first. In order, they are a second offset and gain, clamps, a
// second operand or the lookup table, and the output's scaling.
#pragma once

#include <optional>

#include "userspace/sim/rk3576/lookup.h"
#include "userspace/sim/rk3576/operands.h"
#include "userspace/sim/rk3576/stage.h"

namespace rocket::sim::rk3576 {

class Converter {
 public:
  Converter(Task& task, int channels);

  // Returns a value as it reaches the output's scaling. If there is a `second` operand, `element`
  // is its value at this place.
  int64_t Unscaled(int64_t value, int channel, const SecondOperand* second = nullptr,
                   int8_t element = 0) const;
  // Applies that scaling, and does not saturate.
  int64_t Scale(int64_t value) const;
  // Does both, and saturates.
  int8_t ToInt8(int64_t value, int channel, const SecondOperand* second = nullptr,
                int8_t element = 0) const;
  bool FillIn(PlainStage& stage) const;
  double gain() const;
  int64_t offset() const { return offset_; }

 private:
  std::optional<Lookup> lookup_;
  Stage stage_;
  Clamps clamps_, result_clamps_;
  Clamps late_clamps_;  // Under another hypothesis, the first pair follows the multiplier.
  int64_t multiplier_, offset_;
  int shift_;
  Ties ties_;
  bool offset_first_;
  // For speed, a task with a table works out the results of the values near zero in advance.
  std::vector<int8_t> near_results_;
};

}  // namespace rocket::sim::rk3576
