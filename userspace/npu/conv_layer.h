// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/cube.h"
#include "userspace/ir/graph.h"
#include "userspace/npu/options.h"

namespace rocket::npu {

// A convolution as the NPU sees it: int8, with the programmed channel counts. A padding channel has
// weights, a weight zero point and a bias of 0. The graph must outlive it.
class ConvLayer {
 public:
  // Declines a convolution whose window the hardware does not take.
  ConvLayer(const Graph& graph, const Operator& op, const CompileOptions& options,
            bool packed_image = false);

  ConvLayer WithTrueCounts() const;
  // For an input whose padding channels hold anything: their weights are the weights' zero point.
  ConvLayer CancellingPadding() const;

  const Tensor& input() const { return *input_; }
  const Tensor& output() const { return *output_; }
  const Window& window() const { return conv_.window; }
  bool depthwise() const { return conv_.depthwise; }
  bool packed_image() const { return packed_image_; }
  // Its padded columns are raw zeros, which the converter must then turn into the zero point.
  bool converts_image() const {
    return packed_image_ && options_.tuned && Int8ZeroPoint(*input_) == -128;
  }
  ChannelForm form() const { return options_.channel_form; }
  const CompileOptions& options() const { return options_; }
  int taps() const { return window().y.kernel * window().x.kernel; }

  int input_channels() const {
    return packed_image_ ? input_->channels() : Programmed(input_->channels());
  }
  int output_channels() const { return Programmed(output_->channels()); }
  // The input channels that one output channel reads.
  int depth() const { return depthwise() ? 1 : input_channels(); }
  // The DPU writes this many channels in each pass.
  int pass_channels() const { return depthwise() ? 64 : 32; }
  bool IsPadding(int channel) const { return channel >= output_->channels(); }

  int Weight(int channel, int tap, int source) const;
  // The same for each source from `first`, of a direct layer.
  void Weights(int channel, int tap, int first, ByteSpan weights) const;
  int WeightZeroPoint(int channel) const;
  int32_t Bias(int channel) const;
  // Output steps for each unit of the sum. Not for a padding channel.
  double Gain(int channel) const;
  // The largest magnitude that the sum without its bias can reach.
  int64_t LargestSum(int channel) const { return IsPadding(channel) ? 0 : sums_[channel].largest; }
  // What the input's zero point adds to the hardware's sum of x * (w - zw), padding included.
  int64_t ZeroPointTerm(int channel) const;
  // Its largest magnitude, whether or not the padding is cancelled.
  int64_t LargestZeroPointTerm(int channel) const;
  // In int8.
  Range activation_range() const;
  // Saturation gives an activation for free when its range is the whole of int8.
  bool needs_clamps() const { return activation_range() != RangeOf(DataType::kInt8); }

 private:
  struct Sums {
    int64_t largest;
    int64_t total;  // Of the real channels' w - zw.
  };

  int Programmed(int channels) const;
  Sums AddUp(int channel) const;

  Convolution conv_;
  const Tensor* input_;
  const Tensor* output_;
  const Tensor* weights_;
  const Tensor* bias_;
  CompileOptions options_;
  bool packed_image_;
  bool cancels_padding_ = false;
  std::vector<Sums> sums_;
};

// Output channels that one task computes. `first` starts a pass.
struct ChannelRange {
  int first;
  int count;

  int end() const { return first + count; }
};

}  // namespace rocket::npu
