// SPDX-License-Identifier: MIT
// The DPU's integer stages. In order, they are the shift after a gain, a second gain or clamps, a
// second operand or the lookup table, and the output's scaling.
#pragma once

#include <optional>

#include "userspace/sim/rk3576/operands.h"
#include "userspace/sim/rk3576/plain_stage.h"

namespace rocket::sim::rk3576 {

enum class Ties { kToEven, kUp, kAway };

// Returns value / 2^shift, rounded to the nearest. The magnitude of `value` must be below 2^62.
int64_t RoundShift(int64_t value, int shift, Ties ties);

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

class Converter {
 public:
  explicit Converter(Task& task);

  // If there is a `second` operand, `element` is its value at this place.
  int8_t ToInt8(int64_t value, const SecondOperand* second = nullptr, int8_t element = 0) const;
  // Converts a value as the vendor's fp16 programs have the DPU do.
  float ToReal(float value) const;
  bool FillIn(PlainStage& stage) const;
  double gain() const;
  int64_t offset() const { return offset_; }

 private:
  // The straight line that continues the function beyond one end of the table.
  struct Tail {
    int64_t from, value, slope;
    int shift;
  };

  struct Lookup {
    int step;
    Tail below, above;
    bool pinned;
  };

  enum class Stage { kNone, kAffine, kLeaky };

  void DecodeSecondGain(Task& task);
  void DecodeClamps(Task& task);
  void DecodeLookup(Task& task);
  int64_t LookUp(const Lookup& lookup, int64_t value) const;

  const LookupTables& tables_;
  std::optional<Lookup> lookup_;
  Stage stage_ = Stage::kNone;
  StageConstants constants_;
  SignedShift stage_shift_;
  int64_t result_min_ = INT32_MIN, result_max_ = INT32_MAX;
  int exponent_ = 0;
  int64_t clamp_min_ = INT32_MIN, clamp_max_ = INT32_MAX;
  int64_t late_min_ = INT32_MIN, late_max_ = INT32_MAX;
  int64_t multiplier_, offset_;
  int shift_;
  Ties ties_;
  bool offset_first_;
  // For speed, a task with a table works out the results of the values near zero in advance.
  std::vector<int8_t> near_results_;
};

}  // namespace rocket::sim::rk3576
