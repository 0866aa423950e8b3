// SPDX-License-Identifier: MIT
// The DPU's integer stages: the shift after a gain, then a second gain or clamps, a second operand
// or the lookup table, and the output's scaling.
#pragma once

#include <optional>

#include "userspace/sim/rk3576/operands.h"
#include "userspace/sim/rk3576/plain_stage.h"

namespace rocket::sim {

enum class Ties { kToEven, kUp, kAway };

// value / 2^shift, to the nearest. |value| is below 2^62.
int64_t RoundShift(int64_t value, int shift, Ties ties);

// The shift word: one amount for each sign.
class SignedShift {
 public:
  SignedShift(const Task& task, uint32_t word);

  // Saturates to 32 bits.
  int64_t Apply(int64_t product) const;
  // Sets its part of `stage`, unless it is not plain. So does the converter's.
  bool Describe(PlainStage& stage) const;

 private:
  int positive_;
  int negative_;
  Ties ties_;
  bool floors_;
};

class Converter {
 public:
  explicit Converter(Task& task);

  // With a `second` operand, `element` is its value at this place.
  int8_t ToInt8(int64_t value, const SecondOperand* second = nullptr, int8_t element = 0) const;
  // In the vendor's fp16 programs.
  float ToReal(float value) const;
  bool Describe(PlainStage& stage) const;
  double gain() const;
  int64_t offset() const { return offset_; }

 private:
  // How the function goes on from an end of the table.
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
};

}  // namespace rocket::sim
