// SPDX-License-Identifier: MIT
// The post-processing of object detectors.
#pragma once

#include "userspace/ir/ops/op_def.h"

namespace rocket {

inline constexpr int kMaxDetections = 1 << 16;

// SSD's box decoding and non-maximum suppression. The inputs are box codes [1, n, 4 or more],
// scores [1, n, `classes`, perhaps after one for the background] and anchors [n, 4]. The output
// holds places() boxes (top, left, bottom, right), as many classes and scores, and then the number
// found. Places that are not used hold 0.
struct Detect {
  int max_detections;
  int classes;
  int max_per_class;  // If this is 0, each box competes once, as its best class.
  float score_threshold;
  // A box is dropped if its intersection over union with a better one is more than this.
  float iou_threshold;
  std::vector<float> code_scales;  // These divide the codes for y, x, height and width.
  // A box that competes once takes this many places, for its best classes in order.
  int classes_per_box = 1;

  int places() const { return max_detections * classes_per_box; }

  static constexpr const char* kSavedName = "detect";
  static void Attributes(auto& self, auto f) {
    f("most", self.max_detections), f("classes", self.classes);
    f("most_of_a_class", self.max_per_class), f("least_score", self.score_threshold);
    f("most_overlap", self.iou_threshold), f("code_scales", self.code_scales);
    f("classes_per_box", self.classes_per_box, 5);
  }
  static OpTraits Traits() {
    return {
        .name = "detect", .min_inputs = 3, .fuses_reshape = true, .ranks = true, .expensive = true};
  }

  std::vector<Shape> OutputShapes(const OpTensors& /*op*/) const {
    Require(max_detections > 0 && classes_per_box > 0 &&
                max_detections <= kMaxDetections / classes_per_box && max_per_class >= 0,
            "it must keep 1 to {} detections", kMaxDetections);
    return {{6 * places() + 1}};
  }

  void Check(const OpTensors& op) const {
    const Tensor& codes = op.in();
    Require(codes.rank() == 3 && codes.batch() == 1 && codes.channels() >= 4,
            "its box codes have shape {}, not 1xNx4", Describe(codes.shape));
    Require(classes > 0, "it has {} classes", classes);
    const bool background = op.in(1).channels() > classes;
    RequireShape(op.in(1), {1, codes.width(), classes + background});
    RequireShape(op.in(2), {codes.width(), 4});
    Require(code_scales.size() == 4, "it needs four scales");
    for (const float scale : code_scales) Require(scale > 0, "a scale is {}", scale);
    Require(op.out().type == DataType::kFloat32, "'{}' must be float32", op.out().name);
  }

  Bytes Evaluate(const OpData& op) const;
};

// Reads some channels of each pixel of a detector's levels, which are [1, height, width, channels].
// The pixels of all levels, one after another, are the anchors, and the output is [1, `results`,
// anchors]. Without `bins`, a result is the sigmoid of one channel. With them, it is their mean,
// weighted by the softmax of as many channels.
struct ReadAnchors {
  static constexpr int kMostBins = 32;

  int first;
  int results;
  std::vector<float> bins;

  int64_t channels() const { return results * std::max<int64_t>(std::ssize(bins), 1); }

  static constexpr const char* kSavedName = "read_anchors";
  static void Attributes(auto& self, auto f) {
    f("first", self.first), f("results", self.results), f("bins", self.bins);
  }
  OpTraits Traits() const {
    return {.name = bins.empty() ? "anchors' scores" : "anchors' boxes",
            .max_inputs = SIZE_MAX,
            .fuses_reshape = true};
  }
  int64_t MultiplyAccumulates(const OpTensors& op) const {
    return op.out().elements() * bins.size();
  }

  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  static void Check(const OpTensors& op) {
    Require(op.out().type == DataType::kFloat32, "'{}' must be float32", op.out().name);
  }
  Bytes Evaluate(const OpData& op) const;
};

using DetectionOps = OpList<Detect, ReadAnchors>;

}  // namespace rocket
