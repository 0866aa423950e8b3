// SPDX-License-Identifier: MIT
#include "userspace/npu/output_stage.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "userspace/npu/decline.h"

namespace rocket::npu {
namespace {

// This is more than a 15-bit multiplier alone can cause, so a layer with one gain keeps its own
// biases.
constexpr double kNegligibleError = 0.01;

// With a greater gain, any sum but 0 saturates. With a smaller one, no sum is worth half a step.
constexpr double kLargestGain = 256;
constexpr double kLeastGain = 0x1p-32;

// The form with the output floor has a gain of 16, and shifts negative values 12 bits further.
constexpr int kFloorShift = 4;
constexpr int kFloorExtraShift = 12;

int NegativeShift(int positive_shift, OutputForm form) {
  return positive_shift + (form == OutputForm::kEqualShifts ? 0 : kFloorExtraShift);
}

// Sets the shift and multiplier that the channels share. Their gains then follow.
void ChooseScaling(OutputStage& stage, double largest, bool one_gain, OutputForm form) {
  if (one_gain) {
    stage.positive_shift = form == OutputForm::kEqualShifts ? 0 : kFloorShift;
    stage.multiplier = Multiplier::Nearest(largest);
  } else {
    // The largest channel gets nearly all of the gain's 15 bits. The shift then drops only bits
    // that are worth less than 1/4096 of an output step.
    const double unit = largest / 32766;
    stage.positive_shift = std::clamp(-13 - std::ilogb(unit), 0, 15);
    stage.multiplier = Multiplier::Nearest(std::ldexp(unit, stage.positive_shift));
  }
  stage.negative_shift = NegativeShift(stage.positive_shift, form);
}

// Here the multiplier is only a power of two, so that v has `fraction_bits` below an output step.
void ChooseResolution(OutputStage& stage, double largest, int fraction_bits) {
  stage.positive_shift = stage.negative_shift = std::ilogb(32766 / largest) - fraction_bits;
  stage.multiplier = {0x4000, 14 + fraction_bits};
  DeclineUnless(stage.positive_shift >= 0 && stage.positive_shift < 32, "its gain is extreme");
}

double WantedGain(const ConvLayer& layer, int channel) {
  return std::min(layer.Gain(channel), kLargestGain);
}

// Returns the real gain that a channel's integer gain of 1 stands for.
double Unit(const OutputStage& stage) {
  return std::ldexp(stage.multiplier.real(), -stage.positive_shift);
}

// Chooses a channel's integer gain and bias. `lift` is in output steps.
OutputStage::Channel PlanChannel(const ConvLayer& layer, int channel, double wanted, double unit,
                                 int lift, double largest_error) {
  const int gain = std::max<int>(std::lround(wanted / unit), 1);
  const double actual = gain * unit;
  const double largest_sum = layer.LargestSum(channel);

  // A gain that is off scales the bias too. Either leave that, and the error is a share of the
  // output's range, or rescale the bias, and it is a share of the sum's.
  const double plain_error = std::abs(actual / wanted - 1) * 256;
  const double rescaled_error = std::abs(actual - wanted) * largest_sum + actual / 2;
  const bool rescale = plain_error > kNegligibleError && rescaled_error < plain_error;
  const double bias_gain = rescale ? actual : wanted;
  const double lift_units = std::round(lift / bias_gain);
  const double bias = std::round(layer.Bias(channel) * (wanted / bias_gain)) + lift_units;
  const double lift_error = std::abs(lift_units * bias_gain - lift);
  const double error = (rescale ? rescaled_error : plain_error) + lift_error;
  DeclineUnless(error < largest_error && lift_error < 0.49,
                "the gain of channel {}, {:g}, cannot be resolved", channel, wanted);

  // The biased sum must stay within 32 bits, as must the table's form of the bias. Cutting the bias
  // to fit is harmless if the output saturates anyway, or if the gain is tiny.
  const double room =
      INT32_MAX - std::max<double>(largest_sum, layer.LargestZeroPointTerm(channel));
  const double held = std::clamp(bias, -room, room);
  DeclineUnless(
      (room - largest_sum) * actual > 256 || error + std::abs(bias - held) * actual < largest_error,
      "the sum of channel {} could leave 32 bits", channel);
  return {static_cast<int64_t>(held), gain, true};
}

// The vendor's compiler always gives a lower bound, and an upper one unless saturation does that.
Range PlanClamp(const OutputStage& stage, Range activation) {
  const auto bound = [&](int level) -> int {
    return std::lround(std::clamp<double>((level - stage.offset) / stage.multiplier.real(),
                                          -INT32_MAX, INT32_MAX));
  };
  return {bound(activation.min), activation.max == 127 ? INT32_MAX : bound(activation.max)};
}

// A depthwise weight is stored beside its negated zero point. For -128 that is the byte 0x80, which
// the vendor takes for 128 and a board's owner for -128. Negating both avoids it.
bool NeedsNegation(const ConvLayer& layer, const std::vector<int>& served) {
  if (!layer.depthwise() || layer.chip().limits.depthwise_weight_bytes == 1) return false;
  bool lowest = false;
  bool highest = false;
  for (const int channel : served) {
    lowest |= layer.WeightZeroPoint(channel) == -128;
    highest |= layer.WeightZeroPoint(channel) == 127;
  }
  DeclineUnless(!(lowest && highest), "the weight zero points span all of int8");
  if (lowest) DeclineUnlessAllowed(layer.target(), Form::kNegatedWeights);
  return lowest;
}

void Negate(OutputStage& stage) {
  stage.negated = true;
  stage.multiplier.value = -stage.multiplier.value;
  std::swap(stage.positive_shift, stage.negative_shift);
  if (stage.clamp) stage.clamp = Range{-stage.clamp->max, -stage.clamp->min};
}

int Lift(const ConvLayer& layer) {
  return layer.options().output_form == OutputForm::kFloorWithLift
             ? Int8ZeroPoint(layer.output()) + 128
             : 0;
}

void Finish(OutputStage& stage, const ConvLayer& layer) {
  stage.offset = Int8ZeroPoint(layer.output()) - Lift(layer);
  if (layer.needs_clamps()) stage.clamp = PlanClamp(stage, layer.activation_range());
}

std::vector<int> RealChannels(const ConvLayer& layer, ChannelRange range) {
  std::vector<int> channels(std::min(range.end(), layer.output().channels()) - range.first);
  std::iota(channels.begin(), channels.end(), range.first);
  return channels;
}

// Plans a stage for the `served` channels of `range`, and for its padding channels if
// `with_padding`.
OutputStage PlanFor(const ConvLayer& layer, ChannelRange range, const std::vector<int>& served,
                    bool with_padding, const Resolution& resolution = {}) {
  double least = kLargestGain;
  double largest = kLeastGain;
  for (const int channel : served) {
    least = std::min(least, std::max(WantedGain(layer, channel), kLeastGain));
    largest = std::max(largest, WantedGain(layer, channel));
  }
  // The clamp needs v to be finer than the output.
  OutputStage stage{std::vector<OutputStage::Channel>(range.count, {0, 1, false})};
  ChooseScaling(stage, largest, least == largest && (!layer.needs_clamps() || largest < 0.5),
                layer.options().output_form);
  if (resolution.kind != Resolution::kAny)
    ChooseResolution(stage, largest, resolution.kind == Resolution::kFineSteps ? 10 : 0);

  const auto plan = [&](int channel, double wanted) {
    stage.channels[channel - range.first] =
        PlanChannel(layer, channel, wanted, Unit(stage), Lift(layer), resolution.largest_error);
  };
  for (const int channel : served) plan(channel, WantedGain(layer, channel));
  for (int i = layer.output().channels(); with_padding && i < range.end(); ++i) plan(i, largest);
  Finish(stage, layer);
  if (NeedsNegation(layer, served)) Negate(stage);
  if (stage.clamp && stage.clamp->min != 0 && resolution.kind == Resolution::kAny)
    DeclineUnlessAllowed(layer.target(), Form::kLowerClamp);
  return stage;
}

}  // namespace

Multiplier Multiplier::Nearest(double real) {
  int exponent = 0;
  const int value = std::lround(std::ldexp(std::frexp(real, &exponent), 15));
  // Rounding can carry into bit 15, which the hardware reads as a sign.
  return value == 0x8000 ? Multiplier{0x4000, 14 - exponent} : Multiplier{value, 15 - exponent};
}

double Multiplier::real() const { return std::ldexp(value, -shift); }

OutputStage PlanOutputStage(const ConvLayer& layer, ChannelRange range,
                            const Resolution& resolution) {
  return PlanFor(layer, range, RealChannels(layer, range), true, resolution);
}

std::vector<OutputStage> PlanOutputStages(const ConvLayer& layer, ChannelRange range) {
  std::vector<int> left = RealChannels(layer, range);
  std::stable_sort(left.begin(), left.end(),
                   [&](int a, int b) { return layer.Gain(a) > layer.Gain(b); });
  std::vector<OutputStage> stages;
  while (!left.empty()) {
    std::vector<int> served{left[0]};
    std::vector<int> rest;
    OutputStage stage = PlanFor(layer, range, served, stages.empty());
    for (const int channel : std::span(left).subspan(1)) {
      served.push_back(channel);
      try {
        stage = PlanFor(layer, range, served, stages.empty());
      } catch (const Declined&) {
        served.pop_back();
        rest.push_back(channel);
      }
    }
    stages.push_back(std::move(stage));
    left = std::move(rest);
  }
  return stages;
}

OutputStage OutputStageWith(const ConvLayer& layer, ChannelRange range, const Scaling& scaling) {
  OutputStage stage{
      .channels = std::vector<OutputStage::Channel>(range.count, {0, 1, false}),
      .positive_shift = scaling.positive_shift,
      .negative_shift = NegativeShift(scaling.positive_shift, layer.options().output_form),
      .multiplier = {scaling.multiplier, scaling.shift},
      .biases_only = scaling.biases_only};
  DeclineUnless(scaling.multiplier > 0, "the multiplier is not positive");
  for (const int channel : RealChannels(layer, range)) {
    const double wanted = layer.Gain(channel);
    stage.channels[channel - range.first] = {
        layer.Bias(channel) + std::llround(Lift(layer) / wanted),
        static_cast<int>(std::lround(std::min(wanted / Unit(stage), 32767.0))), true};
  }
  Finish(stage, layer);
  return stage;
}

}  // namespace rocket::npu
