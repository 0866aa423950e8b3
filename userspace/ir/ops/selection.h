// SPDX-License-Identifier: MIT
// The operators that select some elements, where the data decides how many. A Graph's sizes are
// fixed, so an importer asks for the count before it goes on; see Builder::ValueOf().
#pragma once

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// Gives one integer. NaN counts as not zero.
struct CountNonZero {
  static constexpr const char* kSavedName = "count_non_zero";
  static OpTraits Traits() { return {.name = "count non-zero", .reads_empty = true}; }

  static std::vector<Shape> OutputShapes(const OpTensors& /*op*/) { return {Shape()}; }
  static void Check(const OpTensors& op) { RequireIndices(op.out()); }
  static Bytes Evaluate(const OpData& op);
};

// Lists the coordinates of the elements that are not zero, in order, as [count, rank]. Rows that
// are left over hold zeros.
struct NonZero {
  static constexpr const char* kSavedName = "non_zero";
  static OpTraits Traits() { return {.name = "non-zero"}; }

  static void Check(const OpTensors& op);
  static Bytes Evaluate(const OpData& op);
};

// Finds the distinct rows of a matrix. The outputs are where each of them first occurs, which of
// them each row is, how often each occurs, and their count. Entries that are left over hold zeros.
struct Unique {
  bool sorted;  // The distinct rows rise, with NaN last. Otherwise they come as they first occur.

  static constexpr const char* kSavedName = "unique";
  static void Attributes(auto& self, auto f) { f("sorted", self.sorted); }
  static OpTraits Traits() { return {.name = "unique", .outputs = 4, .jumps = true}; }

  static std::vector<Shape> OutputShapes(const OpTensors& op);
  static void Check(const OpTensors& op);
  std::vector<Bytes> Evaluate(const OpData& op) const;
};

// Keeps the best boxes of each class that no better one overlaps too much. The inputs are boxes
// [batch, n, 4] and scores [batch, classes, n]. The first output has a row of (image, class, box)
// for each that is kept, and then zeros. The second is the count of those rows.
struct SuppressBoxes {
  int max_per_class;
  // A box is dropped if its intersection over union with a better one is more than this.
  float iou_threshold;
  bool has_score_threshold;
  float score_threshold;  // A box must score more than this.
  // A box is its centre, width and height. Otherwise it is any two opposite corners.
  bool centred;

  static constexpr const char* kSavedName = "suppress_boxes";
  static void Attributes(auto& self, auto f) {
    f("most_of_a_class", self.max_per_class), f("most_overlap", self.iou_threshold);
    f("has_least_score", self.has_score_threshold), f("least_score", self.score_threshold);
    f("centred", self.centred);
  }
  static OpTraits Traits() {
    return {.name = "non-maximum suppression",
            .min_inputs = 2,
            .outputs = 2,
            .ranks = true,
            .expensive = true};
  }

  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  void Check(const OpTensors& op) const;
  std::vector<Bytes> Evaluate(const OpData& op) const;
};

using SelectionOps = OpList<CountNonZero, NonZero, Unique, SuppressBoxes>;

}  // namespace rocket
