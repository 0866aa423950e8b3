// SPDX-License-Identifier: MIT
// Operators that no file names. The compiler makes them for work on the NPU.
#pragma once

#include "userspace/ir/ops/window.h"

namespace rocket {

// A function of floats that joins evenly spaced knots by straight lines, and goes on straight
// beyond the first and the last.
struct PiecewiseLinear {
  float centre;               // The middle knot lies here.
  float density;              // So many knots lie in one unit of the input.
  float unit;                 // Each value is a whole multiple of this, within int16.
  std::vector<float> values;  // There is an odd number of them.
  float slope_below;
  float slope_above;

  static constexpr const char* kSavedName = "piecewise_linear";
  static void Attributes(auto& self, auto f) {
    f("centre", self.centre), f("density", self.density), f("unit", self.unit);
    f("values", self.values);
    f("slope_below", self.slope_below), f("slope_above", self.slope_above);
  }
  static OpTraits Traits() { return {.name = "interpolated table", .elementwise = true}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }
  void Check(const OpTensors& op) const;

  double operator()(double x) const;
  Bytes Evaluate(const OpData& op) const;
};

// Lays the window of each output pixel out as its channels, ordered by row, column and channel, so
// that a convolution becomes a matrix product. What lies outside the input counts as 0.
struct Patches {
  Window window;

  static constexpr const char* kSavedName = "patches";
  static void Attributes(auto& self, auto f) { f("window", self.window); }
  static OpTraits Traits() { return {.name = "patches", .only_moves = true}; }
  void Check(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

using LoweredOps = OpList<PiecewiseLinear, Patches>;

}  // namespace rocket
