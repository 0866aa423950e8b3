// SPDX-License-Identifier: MIT
// Operators of numerical work that networks use beside their layers.
#pragma once

#include <optional>

#include "userspace/ir/ops/reduction.h"

namespace rocket {

// Each element becomes the sum, the product or another reduction of those up to it along an axis.
struct Cumulative {
  Reduce::Function function;  // It is a sum, a product or a log-sum-exp.
  int axis;
  bool exclusive = false;  // An element itself does not count.
  bool reverse = false;    // It starts from the end of the axis.

  static constexpr const char* kSavedName = "cumulative";
  static void Attributes(auto& self, auto f) {
    f("function", self.function), f("axis", self.axis), f("exclusive", self.exclusive);
    f("reverse", self.reverse);
  }
  static OpTraits Traits() { return {.name = "cumulative"}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }
  void Check(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

// Keeps the bytes of each element, and reads them as another type of the same size.
struct Reinterpret {
  static constexpr const char* kSavedName = "reinterpret";
  static OpTraits Traits() {
    return {.name = "reinterpret", .uses_stored_values = true, .jumps = true};
  }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }
  static void Check(const OpTensors& op) {
    Require(SizeOf(op.in().type) == SizeOf(op.out().type) && op.out().type != DataType::kBool,
            "{} cannot be read as {}", Name(op.in().type), Name(op.out().type));
  }
  static Bytes Evaluate(const OpData& op) { return ToBytes(op.data[0]); }
};

// Finds the determinant of each square matrix in the last two axes.
struct Determinant {
  static constexpr const char* kSavedName = "determinant";
  static OpTraits Traits() { return {.name = "determinant", .expensive = true}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op);
  static Bytes Evaluate(const OpData& op);
};

// Fills its output with random numbers. The input holds the two parameters of their distribution:
// the mean and the standard deviation if it is normal, and otherwise the ends of a uniform one.
struct RandomValues {
  bool normal;
  std::optional<uint32_t> seed;  // With a seed, every run gives the same numbers.

  static constexpr const char* kSavedName = "random";
  static void Attributes(auto& self, auto f) { f("normal", self.normal), f("seed", self.seed); }
  static OpTraits Traits() { return {.name = "random", .random = true}; }
  static void Check(const OpTensors& op) { RequireShape(op.in(), {2}); }
  Bytes Evaluate(const OpData& op) const;
};

// Cuts signals of [batch, samples, parts] into frames of [batch, frames, length, parts], each of
// which starts `step` samples after the one before.
struct Frames {
  int length;
  int step;

  static constexpr const char* kSavedName = "frames";
  static void Attributes(auto& self, auto f) { f("length", self.length), f("step", self.step); }
  static OpTraits Traits() { return {.name = "frames", .only_moves = true}; }
  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

// The discrete Fourier transform along `axis`. The last axis holds each number's real part, and
// then any imaginary one. The input is cut to `length`, or filled up with zeros.
struct Fourier {
  int axis;
  int length;
  bool inverse = false;
  // The signal is real, and the spectrum has only the `length` / 2 + 1 bins that do not mirror
  // others.
  bool one_sided = false;

  static constexpr const char* kSavedName = "fourier";
  static void Attributes(auto& self, auto f) {
    f("axis", self.axis), f("length", self.length), f("inverse", self.inverse);
    f("one_sided", self.one_sided);
  }
  static OpTraits Traits() { return {.name = "Fourier transform", .expensive = true}; }
  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

using NumericOps = OpList<Cumulative, Reinterpret, Determinant, RandomValues, Frames, Fourier>;

}  // namespace rocket
