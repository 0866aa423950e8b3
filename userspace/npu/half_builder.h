// SPDX-License-Identifier: MIT
// The steps of lowering that exist only in fp16. An eight-bit operator that has no form of its own
// uses them too, between a conversion to fp16 and one back.
#pragma once

#include "userspace/npu/node_builder.h"

namespace rocket::npu {

// Its functions are like those of a NodeBuilder.
class HalfBuilder {
 public:
  HalfBuilder(const CompileOptions& options, Partition& partition)
      : nodes_(options, partition), target_(options.target), partition_(partition) {}

  // Returns a float tensor that holds the steps of `input` from its zero point, times `scale`.
  TensorId Widened(TensorId input, double scale);
  void Widen(TensorId input, double scale, TensorId output);
  // Multiplies by `scale`, and stores that many steps from the zero point of `output`.
  void Narrow(TensorId input, double scale, TensorId output);

  std::string Apply(const HalfStage& stage, TensorId input, TensorId output);
  std::string Combine(const Binary& binary, TensorId first, TensorId second, TensorId output);
  // Sums each channel's plane, and multiplies by `factor`.
  std::string SumPlanes(TensorId input, double factor, Activation activation, TensorId output);
  std::string Average(const AveragePool& pool, TensorId input, TensorId output);
  std::string Interpolate(const Resize& resize, TensorId input, TensorId output);
  std::string Crop(const Slice& slice, TensorId input, TensorId output);
  std::string Extend(const Pad& pad, TensorId input, TensorId output);

 private:
  // A depthwise kernel is the product of one of these for each axis.
  struct Taps {
    WindowAxis axis;
    std::vector<double> weights;
    int spread = 1;
  };

  void Filter(const Taps& y, const Taps& x, TensorId input, TensorId output);
  void FilterInside(const Taps& y, const Taps& x, Activation activation, TensorId input,
                    TensorId output);

  NodeBuilder nodes_;
  const Target& target_;
  Partition& partition_;
};

}  // namespace rocket::npu
