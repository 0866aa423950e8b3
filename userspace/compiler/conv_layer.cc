// SPDX-License-Identifier: MIT
#include "userspace/compiler/conv_layer.h"

#include <algorithm>
#include <cstdlib>

#include "userspace/compiler/decline.h"

namespace rocket::compiler {

ConvLayer::ConvLayer(const Graph& graph, const Operator& op, const CompileOptions& options,
                     bool packed_image)
    : conv_(&std::get<Convolution>(op.kind)),
      input_(&graph.tensors[op.inputs[0]]),
      output_(&graph.tensors[op.output]),
      weights_(&graph.tensors[conv_->weights]),
      bias_(conv_->bias ? &graph.tensors[*conv_->bias] : nullptr),
      form_(options.channel_form),
      packed_image_(packed_image) {
  for (const WindowAxis& axis : {window().y, window().x}) {
    DeclineUnless(axis.kernel <= 32, "a kernel side of {} is over the NPU's 32", axis.kernel);
    DeclineUnless(axis.stride <= 7, "a stride of {} is over the NPU's 7", axis.stride);
    DeclineUnless(axis.dilation == 1 || axis.kernel == 1 || (options.dilation && axis.span() <= 32),
                  "dilation is not proven on this NPU");
  }
  const int width = std::max(input_->width(), output_->width());
  DeclineUnless(width <= kMaxDimension, "a width of {} is over the NPU's {}", width, kMaxDimension);
  DeclineUnless(!depthwise() || input_->channels() == output_->channels(),
                "the NPU has no known encoding for a depth multiplier");
  DeclineUnless(!packed_image || (!depthwise() && input_->channels() <= 4),
                "a packed image has at most 4 channels, and is not for a depthwise layer");
  for (int channel = 0; channel < output_channels(); ++channel) sums_.push_back(AddUp(channel));
}

int ConvLayer::Programmed(int channels) const {
  if (form_ == ChannelForm::kTrueCount) return channels;
  // What a depthwise task leaves in the rest of a partial group is unknown, so fill the group.
  return RoundUp(channels, depthwise() ? kGroupChannels : 32);
}

int ConvLayer::Weight(int channel, int tap, int source) const {
  // Nobody knows whether lanes past the programmed count are summed. Like this, it does not matter.
  if (source >= depth()) return WeightZeroPoint(channel);
  if (IsPadding(channel) || source >= input_->channels()) return 0;
  const int64_t index = depthwise()
                            ? int64_t{tap} * output_->channels() + channel
                            : (int64_t{channel} * taps() + tap) * input_->channels() + source;
  return IntegerAt(weights_->type, weights_->data, index) - Int8Shift(weights_->type);
}

int ConvLayer::WeightZeroPoint(int channel) const {
  return IsPadding(channel) ? 0 : Int8ZeroPoint(*weights_, channel);
}

int32_t ConvLayer::Bias(int channel) const {
  return bias_ == nullptr || IsPadding(channel) ? 0 : IntegerAt(bias_->type, bias_->data, channel);
}

double ConvLayer::Gain(int channel) const {
  return double{input_->quantization.scale()} * weights_->quantization.scale(channel) /
         output_->quantization.scale();
}

ConvLayer::Sums ConvLayer::AddUp(int channel) const {
  const int zero_point = WeightZeroPoint(channel);
  int64_t total = 0;
  int64_t magnitude = 0;
  for (int tap = 0; tap < taps(); ++tap) {
    for (int source = 0; source < depth(); ++source) {
      const int weight = Weight(channel, tap, source) - zero_point;
      total += weight;
      if (source < input_->channels()) magnitude += std::abs(weight);
    }
  }
  const int input_zero_point = Int8ZeroPoint(*input_);
  return {magnitude * std::max(127 - input_zero_point, input_zero_point + 128),
          total * input_zero_point};
}

Range ConvLayer::activation_range() const {
  const Range range = ActivationRange(conv_->activation, *output_);
  return {range.min - Int8Shift(output_->type), range.max - Int8Shift(output_->type)};
}

}  // namespace rocket::compiler
