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
  enum class Function { kMean, kSum, kMaximum, kMinimum, kProduct, kLogSumExp };

  Function function;
  std::vector<int> axes;  // They are in rising order.

  static constexpr const char* kSavedName = "reduce";
  friend constexpr auto SavedNames(Function /*tag*/) {
    return std::array{"mean", "sum", "maximum", "minimum", "product", "log_sum_exp"};
  }
  static void Attributes(auto& self, auto f) { f("function", self.function), f("axes", self.axes); }
  OpTraits Traits() const {
    static constexpr std::array kNames{"mean", "sum", "largest", "least", "product", "log-sum-exp"};
    return {.name = kNames[static_cast<int>(function)],
            .fuses_reshape = true,
            .reads_empty = function != Function::kMean};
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
    std::vector<Number> values(ElementCount(reduced));
    Coordinates offset(shape.size());
    return op.EachAt(kept, [&](const Coordinates& at) {
      for (Number& value : values) {
        const size_t index = FlatIndex(at, shape) + FlatIndex(offset, shape);
        value = std::is_floating_point_v<Number> ? Number(op.Real(index)) : Number(op.Wide(index));
        NextCoordinates(offset, reduced);
      }
      return summary(values);
    });
  }

  // The result for no values, which for a mean is the sum that it starts from.
  static double Start(Function function);
  // These add one more value to a result. A mean is a sum so far, and integers wrap around.
  static double Step(Function function, double result, double value);
  static WideInteger Step(Function function, WideInteger result, WideInteger value);

  Bytes Evaluate(const OpData& op) const;
};

// Finds the index of the largest value along an axis, which the output may keep or drop. The first
// of equal values wins.
struct ArgMax {
  int axis;
  bool smallest = false;  // It finds the smallest value instead.
  bool last = false;      // The last of equal values wins instead.

  static constexpr const char* kSavedName = "arg_max";
  static void Attributes(auto& self, auto f) {
    f("axis", self.axis), f("smallest", self.smallest, 5), f("last", self.last, 5);
  }
  OpTraits Traits() const {
    return {.name = smallest ? "arg-min" : "arg-max", .fuses_reshape = true, .ranks = true};
  }
  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    return Reduce{Reduce::Function::kMaximum, {axis}}.OutputShapes(op);
  }
  static void Check(const OpTensors& op) { RequireIndices(op.out()); }

  // Whether `value` takes over from an earlier `best`.
  bool Beats(auto value, auto best) const {
    return (smallest ? value < best : value > best) || (last && value == best);
  }
  Bytes Evaluate(const OpData& op) const;
};

// Finds the `k` largest or smallest values along an axis. The outputs are those values, best first,
// and their indices. Of equal values, the one with the lower index comes first.
struct TopK {
  int axis;
  int k;
  bool largest = true;
  bool nan_is_largest = true;  // Otherwise NaN ranks below every number.

  static constexpr const char* kSavedName = "top_k";
  static void Attributes(auto& self, auto f) {
    f("axis", self.axis), f("k", self.k), f("largest", self.largest);
    f("nan_is_largest", self.nan_is_largest);
  }
  static OpTraits Traits() { return {.name = "top-k", .outputs = 2, .ranks = true}; }

  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    op.RequireAxis(axis);
    Shape shape = op.in().shape;
    Require(k >= 0 && k <= shape[axis], "its k is {}, and must be 0 to {}", k, shape[axis]);
    shape[axis] = k;
    return {shape, shape};
  }
  static void Check(const OpTensors& op) { RequireIndices(op.out(1)); }

  // Whether input element `a` is below element `b`.
  bool Below(const OpData& op, size_t a, size_t b) const {
    if (!IsFloat(op.in().type)) return op.Wide(a) < op.Wide(b);
    const double x = op.Real(a), y = op.Real(b);
    return std::isnan(x) == std::isnan(y) ? x < y : std::isnan(y) == nan_is_largest;
  }

  std::vector<Bytes> Evaluate(const OpData& op) const {
    const size_t step = Strides(op.in().shape)[axis], length = op.in().shape[axis];
    const auto better = [&](size_t a, size_t b) {
      return Below(op, a, b) ? !largest : Below(op, b, a) ? largest : a < b;
    };
    // Both lists hold indices into the whole input.
    std::vector<size_t> row(length), chosen(op.out().elements());
    for (size_t outer = 0; outer < chosen.size() / step / k; ++outer) {
      for (size_t inner = 0; inner < step; ++inner) {
        for (size_t i = 0; i < length; ++i) row[i] = (outer * length + i) * step + inner;
        std::partial_sort(row.begin(), row.begin() + k, row.end(), better);
        for (int i = 0; i < k; ++i) chosen[(outer * k + i) * step + inner] = row[i];
      }
    }
    const Shape& shape = op.out().shape;
    const auto value = [&](const Coordinates& at) {
      return OpData::Source{chosen[FlatIndex(at, shape)]};
    };
    const auto index = [&](size_t i) { return chosen[i] / step % length; };
    return {op.ForOutput(0).Copied(shape, value), op.ForOutput(1).Each(index)};
  }
};

using ReductionOps = OpList<Reduce, ArgMax, TopK>;

}  // namespace rocket
