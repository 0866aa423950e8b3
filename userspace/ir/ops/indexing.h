// SPDX-License-Identifier: MIT
// Operators that read or write elements at computed positions. In all of them a negative index
// counts from the end, and one outside its axis is an Error.
#pragma once

#include <array>
#include <optional>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// Pads with copies of the input's own elements. Along each axis, input element 0 goes to `before`,
// which may be negative, and the output says how long the axis becomes.
struct BorderPad {
  // The comments show what each makes of "a b c", with two more elements on either side.
  enum class Mode {
    kEdge,       // a a a b c c c
    kReflect,    // c b a b c b a
    kSymmetric,  // b a a b c c b
    kWrap,       // b c a b c a b
  };

  Mode mode;
  Shape before;

  static constexpr const char* kSavedName = "border_pad";
  friend constexpr auto SavedNames(Mode /*tag*/) {
    return std::array{"edge", "reflect", "symmetric", "wrap"};
  }
  static void Attributes(auto& self, auto f) { f("mode", self.mode), f("before", self.before); }
  static OpTraits Traits() { return {.name = "border pad", .only_moves = true}; }
  void Check(const OpTensors& op) const;

  // Returns the input's index for the output's `index`, along an axis where the input has `size`.
  int SourceIndex(int axis, int64_t index, int size) const;
  Bytes Evaluate(const OpData& op) const;
};

// The output has the shape of the second input, which holds indices. Each of its elements is the
// input's at the same position, but along `axis`, where it is at the index.
struct GatherElements {
  int axis;

  static constexpr const char* kSavedName = "gather_elements";
  static void Attributes(auto& self, auto f) { f("axis", self.axis); }
  static OpTraits Traits() {
    return {.name = "gather elements", .min_inputs = 2, .only_moves = true, .reads_part = true};
  }
  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

// Copies the first input, and then writes the elements of the third into it, in order, at the
// positions that the second gives.
struct Scatter {
  // How an update joins the value that is there. kMean averages that value and all of its updates,
  // and rounds an integer down.
  enum class Function { kReplace, kAdd, kMultiply, kMaximum, kMinimum, kMean };

  Function function = Function::kReplace;
  // With an axis, each update has an index of its own, as in GatherElements. Without one, each run
  // along the last axis of the indices selects a block along the input's first axes, as in Gather.
  std::optional<int> axis;

  static constexpr const char* kSavedName = "scatter";
  friend constexpr auto SavedNames(Function /*tag*/) {
    return std::array{"replace", "add", "multiply", "maximum", "minimum", "mean"};
  }
  static void Attributes(auto& self, auto f) { f("function", self.function), f("axis", self.axis); }
  static OpTraits Traits() { return {.name = "scatter", .min_inputs = 3}; }
  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

using IndexingOps = OpList<BorderPad, GatherElements, Scatter>;

}  // namespace rocket
