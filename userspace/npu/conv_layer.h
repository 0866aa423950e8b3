// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/ir/cube.h"
#include "userspace/ir/graph.h"
#include "userspace/npu/options.h"

namespace rocket::npu {

inline bool IsDilated(const Window& window) {
  return window.y.span() > window.y.kernel || window.x.span() > window.x.kernel;
}

// What the NPU needs to know of a layer besides its Convolution.
struct LayerSetup {
  bool packed_image = false;
  // A transposed convolution sees its input's pixels this far apart, with zeros between them.
  int spread_y = 1;
  int spread_x = 1;
  bool depends_on_sizes = false;  // A Program for other sizes may not have these weights.

  bool spreads() const { return spread_y > 1 || spread_x > 1; }
};

// A convolution as the NPU sees it: in int8 or in fp16, with its channel counts rounded up as the
// registers carry them. The channels that this adds are padding, and have weights and a bias of 0.
class ConvLayer {
 public:
  // Declines a convolution whose window the hardware does not take.
  ConvLayer(const Graph& graph, const Operator& op, const CompileOptions& options,
            const LayerSetup& setup = {});

  ConvLayer WithTrueCounts() const;
  // Returns the layer for an input whose padding channels may hold anything. Their weights are then
  // the weights' zero point, which cancels them.
  ConvLayer CancellingPadding() const;

  const Tensor& input() const { return input_; }
  const Tensor& output() const { return output_; }
  const Window& window() const { return conv_.window; }
  bool depthwise() const { return conv_.depthwise; }
  Activation activation() const { return conv_.activation; }
  const LayerSetup& setup() const { return setup_; }
  bool packed_image() const { return setup_.packed_image; }
  bool half() const { return IsFloat(input_.type); }
  // A layer in fp16 may write int8. Its results are then the stored values themselves.
  bool narrows() const { return half() && !IsFloat(output_.type); }
  int element_bytes() const { return CubeElementBytes(input_); }
  // The padded columns of such an image are raw zeros, which the converter turns into -128.
  bool converts_image() const {
    return packed_image() && target().Allows(Form::kConvertedImage) &&
           Int8ZeroPoint(input_) == -128;
  }
  const CompileOptions& options() const { return options_; }
  const Target& target() const { return options_.target; }
  const hw::Chip& chip() const { return *options_.target.chip; }
  int taps() const { return window().y.kernel * window().x.kernel; }

  int input_channels() const {
    return packed_image() ? input_.channels() : Programmed(input_.channels());
  }
  int output_channels() const { return Programmed(output_.channels()); }
  // Returns how many input channels one output channel reads.
  int depth() const { return depthwise() ? 1 : input_channels(); }
  // Returns how many channels the DPU writes in each pass.
  int pass_channels() const {
    return (depthwise() ? chip().limits.depthwise_pass : chip().limits.direct_pass) /
           element_bytes();
  }
  // Its tasks write a multiple of this many groups.
  int group_multiple() const {
    return chip().habits.writes_whole_passes ? pass_channels() / GroupChannels(output_) : 1;
  }
  bool IsPadding(int channel) const { return channel >= output_.channels(); }

  const SharedBytes& weights() const { return weights_.data; }
  // Spells out all else that decides what the next functions say of the weights, for Derive().
  std::string WeightsRecipe() const;

  // These three are for a layer in fp16, and the rest for one in int8. A depthwise layer has one
  // kernel, whose sources are its channels.
  // Fills `room` with the weights from source `first` on, and returns the part that has any.
  std::span<const float> RealWeights(int kernel, int tap, int first, std::span<float> room) const;
  float RealBias(int channel) const;
  // Returns the layer as it is to be packed. See RoundedDepthwiseWeights().
  ConvLayer WithRoundedWeights() const;

  int Weight(int channel, int tap, int source) const;
  // Fills `weights` with those of a direct layer for each input channel from `first` on.
  void Weights(int channel, int tap, int first, ByteSpan weights) const;
  int WeightZeroPoint(int channel) const;
  int32_t Bias(int channel) const;
  // Returns the output steps that one unit of the sum is worth. A padding channel has none.
  double Gain(int channel) const;
  // Returns the largest magnitude that the sum can reach without its bias.
  int64_t LargestSum(int channel) const { return IsPadding(channel) ? 0 : sums_[channel].largest; }
  // Returns what the input's zero point adds to the hardware's sum of x * (w - zw).
  int64_t ZeroPointTerm(int channel) const;
  // Returns the largest magnitude of that term, whether or not the padding is cancelled.
  int64_t LargestZeroPointTerm(int channel) const;
  // Returns the int8 values that the activation lets through.
  Range activation_range() const;
  // Saturation gives an activation for free when its range is the whole of int8.
  bool needs_clamps() const { return activation_range() != RangeOf(DataType::kInt8); }

 private:
  struct Sums {
    int64_t largest;
    int64_t total;  // This adds up w - zw over the real input channels.
  };

  void RequireForms() const;
  int Programmed(int channels) const;
  Sums AddUp(int channel) const;

  Convolution conv_;
  Tensor input_;
  Tensor output_;
  Tensor weights_;
  SharedBytes biases_;  // They are int32 or float32, and may be absent.
  CompileOptions options_;
  LayerSetup setup_;
  bool cancels_padding_ = false;
  std::vector<Sums> sums_;
};

// The output channels that one task computes. `first` starts a pass.
struct ChannelRange {
  int first;
  int count;

  int end() const { return first + count; }
};

}  // namespace rocket::npu
