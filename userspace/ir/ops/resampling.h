// SPDX-License-Identifier: MIT
// Operators that make each output from a few inputs, which a table or another tensor picks.
#pragma once

#include <array>
#include <functional>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// Most of these operators see their input and output as rows of one size, and make each output row
// as a weighted sum of input rows. Their ForEachRow() passes the terms of each sum in turn.
struct WeightedRow {
  size_t row;
  double weight;
};
using RowVisitor = std::function<void(std::span<const WeightedRow>)>;

// Lists which positions along an axis each of the output's positions reads.
struct AxisTaps {
  int axis;
  std::vector<int> ends;  // The sources of output i end here, where those of the next one start.
  std::vector<int> sources;

  static void Attributes(auto& self, auto f) {
    f("axis", self.axis), f("ends", self.ends), f("sources", self.sources);
  }
  int First(size_t output) const { return output == 0 ? 0 : ends[output - 1]; }
  size_t RowSize(const OpTensors& op) const { return Strides(op.in().shape)[axis]; }
  Shape OutputShape(const OpTensors& op) const;
};

// Filters one axis. Resizing and averaging in any rank are a few of these in a row.
struct Resample {
  AxisTaps taps;
  std::vector<double> weights;  // There is one for each source.
  float fill = 0;               // An output that has no sources gets this.

  static constexpr const char* kSavedName = "resample";
  static void Attributes(auto& self, auto f) {
    f("taps", self.taps), f("weights", self.weights), f("fill", self.fill);
  }
  static OpTraits Traits() { return {.name = "resample"}; }
  std::vector<Shape> OutputShapes(const OpTensors& op) const { return {taps.OutputShape(op)}; }
  void Check(const OpTensors& op) const;
  void ForEachRow(const OpData& op, const RowVisitor& visit) const;
  Bytes Evaluate(const OpData& op) const;
};

// Takes the largest of each output's sources, and of equal ones the first. Any max pool is a few of
// these in a row.
struct AxisMaxPool {
  AxisTaps taps;
  // If this is not 0, a second output has the chosen position times this, plus the chosen element
  // of any second input.
  int index_step = 0;

  static constexpr const char* kSavedName = "axis_max_pool";
  static void Attributes(auto& self, auto f) {
    f("taps", self.taps), f("index_step", self.index_step);
  }
  OpTraits Traits() const {
    const size_t tensors = index_step == 0 ? 1 : 2;
    return {.name = "max pool along an axis", .max_inputs = tensors, .outputs = tensors};
  }
  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    return std::vector(Traits().outputs, taps.OutputShape(op));
  }
  void Check(const OpTensors& op) const;
  std::vector<Bytes> Evaluate(const OpData& op) const;
};

// Reads [batch, sizes..., channels] at the points of the second input, [batch, ..., axes], to give
// [batch, ..., channels]. A point's first coordinate is along the last of the sizes.
struct GridSample {
  enum class Mode { kNearest, kLinear, kCubic };
  enum class Outside { kZeros, kBorder, kReflection };
  // -1 and 1 are the outer edges of the end pixels, or their centres. Or coordinates count pixels.
  enum class Units { kEdges, kCentres, kPixels };

  Mode mode;
  Outside outside;
  Units units;

  static constexpr const char* kSavedName = "grid_sample";
  friend constexpr auto SavedNames(Mode /*tag*/) {
    return std::array{"nearest", "linear", "cubic"};
  }
  friend constexpr auto SavedNames(Outside /*tag*/) {
    return std::array{"zeros", "border", "reflection"};
  }
  friend constexpr auto SavedNames(Units /*tag*/) {
    return std::array{"edges", "centres", "pixels"};
  }
  static void Attributes(auto& self, auto f) {
    f("mode", self.mode), f("outside", self.outside), f("units", self.units);
  }
  static OpTraits Traits() { return {.name = "grid sample", .min_inputs = 2, .expensive = true}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op);
  static void Check(const OpTensors& op);
  void ForEachRow(const OpData& op, const RowVisitor& visit) const;
  Bytes Evaluate(const OpData& op) const;
};

// Pools boxes of a feature map to [boxes, height, width, channels]. The second input has the left,
// top, right and bottom of each box, and the third says which image it lies in.
struct RoiAlign {
  // This many points along each axis of a bin may be sampled.
  static constexpr int kMaxSamples = 1024;

  int height;
  int width;
  int samples;  // Along each axis of a bin. With 0, there is one for each pixel.
  float scale;  // This turns a box's coordinates into pixels.
  bool half_pixel;
  bool largest;  // A bin takes the largest of the terms that interpolate its points.

  static constexpr const char* kSavedName = "roi_align";
  static void Attributes(auto& self, auto f) {
    f("height", self.height), f("width", self.width), f("samples", self.samples);
    f("scale", self.scale), f("half_pixel", self.half_pixel), f("largest", self.largest);
  }
  static OpTraits Traits() { return {.name = "roi align", .min_inputs = 3, .expensive = true}; }
  std::vector<Shape> OutputShapes(const OpTensors& op) const;
  void Check(const OpTensors& op) const;
  void ForEachRow(const OpData& op, const RowVisitor& visit) const;
  Bytes Evaluate(const OpData& op) const;
};

// The weight that cubic interpolation with the coefficient `a` gives to a sample at `distance`.
double CubicWeight(double distance, double a);

using ResamplingOps = OpList<Resample, AxisMaxPool, GridSample, RoiAlign>;

}  // namespace rocket
