// SPDX-License-Identifier: MIT
// Operators that summarise or rank the elements along some axes.
#pragma once

#include <array>
#include <numeric>
#include <utility>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// The reduced axes have size 1 in the output, which may also drop them.
struct Reduce {
  enum class Function { kMean, kSum, kMaximum, kMinimum };

  Function function;
  std::vector<int> axes;  // They are in rising order.

  static constexpr const char* kSavedName = "reduce";
  friend constexpr auto SavedNames(Function /*tag*/) {
    return std::array{"mean", "sum", "maximum", "minimum"};
  }
  static void Attributes(auto& self, auto f) { f("function", self.function), f("axes", self.axes); }
  OpTraits Traits() const {
    static constexpr std::array kNames{"mean", "sum", "largest", "least"};
    return {.name = kNames[static_cast<int>(function)], .fuses_reshape = true};
  }

  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    Shape shape = op.in().shape;
    int previous = -1;
    for (const int axis : axes) {
      op.RequireAxis(axis);
      Require(axis > std::exchange(previous, axis), "its axes do not rise");
      shape[axis] = 1;
    }
    return {shape};
  }

  // Computes each output element as `summary` of the values along `axes`, read as Numbers.
  template <typename Number, typename Summary>
  static Bytes Summarise(const OpData& op, const std::vector<int>& axes, Summary summary) {
    const Shape& shape = op.in().shape;
    Shape kept = shape, reduced(shape.size(), 1);
    for (const int axis : axes) std::swap(kept[axis], reduced[axis]);
    std::vector<Number> values;
    Coordinates offset(shape.size());
    return op.EachAt(kept, [&](const Coordinates& at) {
      values.clear();
      do {
        const size_t index = FlatIndex(at, shape) + FlatIndex(offset, shape);
        if constexpr (std::is_floating_point_v<Number>) {
          values.push_back(op.Real(index));
        } else {
          values.push_back(op.Integer(index));
        }
      } while (NextCoordinates(offset, reduced));
      return summary(values);
    });
  }

  Bytes Evaluate(const OpData& op) const {
    if (op.OfIntegers()) {
      return Summarise<int64_t>(op, axes, [&](const std::vector<int64_t>& values) -> int64_t {
        if (function == Function::kMaximum) return *std::max_element(values.begin(), values.end());
        if (function == Function::kMinimum) return *std::min_element(values.begin(), values.end());
        const __int128 sum = std::accumulate(values.begin(), values.end(), __int128{0});
        return function == Function::kSum ? sum : sum / std::ssize(values);
      });
    }
    return Summarise<double>(op, axes, [&](const std::vector<double>& values) {
      double sum = 0, smallest = HUGE_VAL, largest = -HUGE_VAL;
      for (const double value : values) {
        sum += value;
        smallest = Minimum(smallest, value);
        largest = Maximum(largest, value);
      }
      if (function == Function::kMaximum) return largest;
      if (function == Function::kMinimum) return smallest;
      return function == Function::kSum ? sum : sum / values.size();
    });
  }
};

// Finds the index of the largest value along an axis, which the output may keep or drop. The first
// of equal values wins.
struct ArgMax {
  int axis;

  static constexpr const char* kSavedName = "arg_max";
  static void Attributes(auto& self, auto f) { f("axis", self.axis); }
  static OpTraits Traits() { return {.name = "arg-max", .fuses_reshape = true, .ranks = true}; }
  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    return Reduce{Reduce::Function::kMaximum, {axis}}.OutputShapes(op);
  }
  static void Check(const OpTensors& op) { RequireIndices(op.out()); }

  Bytes Evaluate(const OpData& op) const {
    const auto best = [](const auto& values) {
      return std::max_element(values.begin(), values.end()) - values.begin();
    };
    return op.OfIntegers() ? Reduce::Summarise<int64_t>(op, {axis}, best)
                           : Reduce::Summarise<double>(op, {axis}, best);
  }
};

using ReductionOps = OpList<Reduce, ArgMax>;

}  // namespace rocket
