// SPDX-License-Identifier: MIT
#include "userspace/npu/conv_layer.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "userspace/base/derived.h"
#include "userspace/cpu/kernels.h"
#include "userspace/ir/recipe.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/half_weights.h"

namespace rocket::npu {

ConvLayer::ConvLayer(const Graph& graph, const Operator& op, const CompileOptions& options,
                     const LayerSetup& setup)
    : conv_(op.kind.Get<Convolution>()),
      input_(graph.tensors[op.inputs[0]].Like()),
      output_(graph.tensors[op.output()].Like()),
      weights_(graph.tensors[conv_.weights]),
      biases_(conv_.bias ? graph.tensors[*conv_.bias].data : SharedBytes()),
      options_(options),
      setup_(setup) {
  RequireForms();
  const hw::Limits& limits = chip().limits;
  for (const WindowAxis& axis : {window().y, window().x}) {
    DeclineUnless(axis.kernel <= limits.kernel, "a kernel side of {} is over the NPU's {}",
                  axis.kernel, limits.kernel);
    DeclineUnless(axis.stride <= limits.stride, "a stride of {} is over the NPU's {}", axis.stride,
                  limits.stride);
    DeclineUnless(axis.span() == axis.kernel ||
                      (target().Allows(Form::kDilation) && axis.span() <= limits.kernel),
                  "dilation is not proven on this NPU");
    DeclineUnless(axis.pad <= limits.padding, "padding of {} is over the NPU's {}", axis.pad,
                  limits.padding);
  }
  const int width = std::max(input_.width(), output_.width());
  DeclineUnless(width <= limits.columns, "a width of {} is over the NPU's {}", width,
                limits.columns);
  DeclineUnless(depthwise() ? input_.channels() == output_.channels() : conv_.groups == 1,
                "the NPU has no known encoding for groups or a depth multiplier");
  DeclineUnless(!packed_image() || (!depthwise() && input_.channels() <= 4),
                "a packed image has at most 4 channels, and is not for a depthwise layer");
  if (half()) return;
  sums_.resize(output_.channels());
  const std::string recipe =
      fmt::format("sums of {} about {}", WeightsRecipe(), Int8ZeroPoint(input_));
  const SharedBytes sums = Derive(weights_.data, recipe, [&] {
    for (int channel = 0; channel < output_.channels(); ++channel) sums_[channel] = AddUp(channel);
    return ToBytes(sums_);
  });
  std::memcpy(sums_.data(), sums.data(), sums.size());
}

std::string ConvLayer::WeightsRecipe() const {
  return chip().name + EncodingOf(weights_) +
         Describe({depthwise(), packed_image(), cancels_padding_, taps(), input_.channels(),
                   input_channels(), output_channels()});
}

void ConvLayer::RequireForms() const {
  const auto need = [&](bool needed, Form form) {
    if (needed) DeclineUnlessAllowed(target(), form);
  };
  need(setup_.spreads(), Form::kTransposedConvolution);
  if (half()) {
    need(true, depthwise() ? Form::kFp16Depthwise : Form::kFp16Convolution);
    need(packed_image(), Form::kFp16PackedImage);
    need(narrows(), Form::kFp16ToInt8);
  } else {
    need(true, depthwise() ? Form::kDepthwise : Form::kConvolution);
    need(options_.output_form == OutputForm::kEqualShifts, Form::kEqualShifts);
    need(options_.channel_form != ChannelForm::kPadded, Form::kUnpaddedChannels);
  }
}

ConvLayer ConvLayer::WithTrueCounts() const {
  DeclineUnlessAllowed(target(), Form::kUnpaddedChannels);
  ConvLayer layer = *this;
  layer.options_.channel_form = ChannelForm::kTrueCount;
  return layer;
}

ConvLayer ConvLayer::CancellingPadding() const {
  ConvLayer layer = *this;
  layer.cancels_padding_ = true;
  return layer;
}

int ConvLayer::Programmed(int channels) const {
  if (half()) return RoundUp(channels, GroupChannels(output_));
  if (options_.channel_form == ChannelForm::kTrueCount) return channels;
  // What a depthwise task leaves in the rest of a partial group is unknown, so fill the group.
  return RoundUp(channels, depthwise() || options_.channel_form == ChannelForm::kCheapest
                               ? kGroupChannels
                               : pass_channels());
}

std::span<const float> ConvLayer::RealWeights(int kernel, int tap, int first,
                                              std::span<float> room) const {
  const int sources = input_.channels();
  if (IsPadding(kernel) || first >= sources) return {};
  room = room.first(std::min<size_t>(room.size(), sources - first));
  const size_t row = (int64_t{kernel} * taps() + tap) * sources + first;
  std::memcpy(room.data(), &weights_.data[row * sizeof(float)], room.size_bytes());
  return room;
}

ConvLayer ConvLayer::WithRoundedWeights() const {
  ConvLayer layer = *this;
  if (depthwise()) layer.weights_.data = RoundedDepthwiseWeights(weights_);
  return layer;
}

float ConvLayer::RealBias(int channel) const {
  return biases_.empty() ? 0 : Load<float>(biases_, channel * sizeof(float));
}

int ConvLayer::Weight(int channel, int tap, int source) const {
  // Nobody knows whether lanes past the programmed count are summed. Like this, it does not matter.
  if (source >= (cancels_padding_ ? input_.channels() : depth())) return WeightZeroPoint(channel);
  if (IsPadding(channel) || source >= input_.channels()) return 0;
  const int64_t index = depthwise()
                            ? int64_t{tap} * output_.channels() + channel
                            : (int64_t{channel} * taps() + tap) * input_.channels() + source;
  return IntegerAt(weights_.type, weights_.data, index) - Int8Shift(weights_.type);
}

void ConvLayer::Weights(int channel, int tap, int first, ByteSpan weights) const {
  const int sources = input_.channels();
  const int real = IsPadding(channel) ? 0 : std::clamp<int>(sources - first, 0, weights.size());
  const size_t row = (int64_t{channel} * taps() + tap) * sources + first;
  if (real > 0)
    cpu::kKernels.copy(&weights_.data[row], weights.data(), real, Int8Shift(weights_.type));
  for (size_t i = real; i < weights.size(); ++i) weights[i] = Weight(channel, tap, first + i);
}

int ConvLayer::WeightZeroPoint(int channel) const {
  return IsPadding(channel) ? 0 : Int8ZeroPoint(weights_, channel);
}

int32_t ConvLayer::Bias(int channel) const {
  return biases_.empty() || IsPadding(channel) ? 0 : IntegerAt(DataType::kInt32, biases_, channel);
}

double ConvLayer::Gain(int channel) const {
  return double{input_.quantization.scale()} * weights_.quantization.scale(channel) /
         output_.quantization.scale();
}

ConvLayer::Sums ConvLayer::AddUp(int channel) const {
  const size_t count = weights_.elements() / output_.channels();
  const size_t step = depthwise() ? output_.channels() : 1;
  const uint8_t* const first = &weights_.data[depthwise() ? channel : channel * count];
  // With its top bit flipped, an int8 reads as a uint8 that is 128 greater.
  const uint8_t flip = 128 - Int8Shift(weights_.type);
  const int zero_point = WeightZeroPoint(channel) + 128;
  int64_t total = 0;
  int64_t magnitude = 0;
  for (size_t i = 0; i < count; ++i) {
    const int weight = (first[i * step] ^ flip) - zero_point;
    total += weight;
    magnitude += std::abs(weight);
  }
  const int input_zero_point = Int8ZeroPoint(input_);
  return {magnitude * std::max(127 - input_zero_point, input_zero_point + 128), total};
}

int64_t ConvLayer::ZeroPointTerm(int channel) const {
  if (IsPadding(channel)) return 0;
  const int64_t padding = cancels_padding_ ? 0 : std::max(depth() - input_.channels(), 0) * taps();
  return (sums_[channel].total - padding * WeightZeroPoint(channel)) * Int8ZeroPoint(input_);
}

int64_t ConvLayer::LargestZeroPointTerm(int channel) const {
  if (IsPadding(channel)) return 0;
  return std::max(std::abs(ZeroPointTerm(channel)),
                  std::abs(sums_[channel].total * Int8ZeroPoint(input_)));
}

Range ConvLayer::activation_range() const {
  const Range range = ActivationRange(conv_.activation, output_);
  return {range.min - Int8Shift(output_.type), range.max - Int8Shift(output_.type)};
}

}  // namespace rocket::npu
