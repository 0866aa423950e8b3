// SPDX-License-Identifier: MIT
#include "userspace/compiler/output_stage.h"

#include <algorithm>
#include <cmath>

#include "userspace/compiler/decline.h"

namespace rocket::compiler {
namespace {

// Two values less than a step apart round to within 1 of each other. The rest of the step is for
// the first shift's rounding.
constexpr double kLargestError = 0.99;
// More than a 15-bit multiplier alone can cause, so a layer with one gain keeps its own biases.
constexpr double kNegligibleError = 0.01;

// The reported form: a gain of 16 under the shift word 0x1004.
constexpr int kFloorShift = 4;
constexpr int kFloorExtraShift = 12;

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
  stage.negative_shift =
      stage.positive_shift + (form == OutputForm::kEqualShifts ? 0 : kFloorExtraShift);
  DeclineUnless(stage.multiplier.shift >= 0 && stage.multiplier.shift <= 47,
                "a gain of {:g} is outside the NPU's range", largest);
}

// `unit` is the real gain of a register gain of 1. `lift` is in output steps.
OutputStage::Channel PlanChannel(const ConvLayer& layer, int channel, double wanted, double unit,
                                 int lift) {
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

  DeclineUnless(
      (rescale ? rescaled_error : plain_error) + lift_error < kLargestError && lift_error < 0.49,
      "the gain of channel {}, {:g}, cannot be resolved beside its neighbours'", channel, wanted);
  // The coefficient table's form of the bias also holds the zero points' terms.
  const double zero_point_terms = 128.0 * 256 * layer.depth() * layer.taps();
  DeclineUnless(std::abs(bias) + std::max(largest_sum, zero_point_terms) <= INT32_MAX,
                "the sum of channel {} could leave 32 bits", channel);
  return {static_cast<int64_t>(bias), gain};
}

// The bounds on v that give exactly the activation's first and last output.
Range PlanClamp(const OutputStage& stage, Range activation) {
  const double step = stage.multiplier.real();
  DeclineUnless(step < 1 && 256 / step < INT32_MAX, "the activation's bounds cannot be expressed");
  const auto bound = [&](int level) -> int { return std::lround((level - stage.offset) / step); };
  return {activation.min == -128 ? INT32_MIN : bound(activation.min),
          activation.max == 127 ? INT32_MAX : bound(activation.max)};
}

// A depthwise weight is the sum of two int8, which reaches -256 but only 254. The weight zero
// point -128 can need 255.
bool NeedsNegation(const ConvLayer& layer, ChannelRange range) {
  if (!layer.depthwise()) return false;
  bool lowest = false;
  bool highest = false;
  for (int channel = range.first; channel < range.end(); ++channel) {
    lowest |= layer.WeightZeroPoint(channel) == -128;
    highest |= layer.WeightZeroPoint(channel) == 127;
  }
  DeclineUnless(!(lowest && highest), "the weight zero points span all of int8");
  return lowest;
}

void Negate(OutputStage& stage) {
  stage.negated = true;
  stage.multiplier.value = -stage.multiplier.value;
  std::swap(stage.positive_shift, stage.negative_shift);
  if (stage.clamp) stage.clamp = Range{-stage.clamp->max, -std::max(stage.clamp->min, -INT32_MAX)};
}

}  // namespace

Multiplier Multiplier::Nearest(double real) {
  int exponent = 0;
  const int value = std::lround(std::ldexp(std::frexp(real, &exponent), 15));
  // Rounding can carry into bit 15, which the hardware reads as a sign.
  return value == 0x8000 ? Multiplier{0x4000, 14 - exponent} : Multiplier{value, 15 - exponent};
}

double Multiplier::real() const { return std::ldexp(value, -shift); }

OutputStage PlanOutputStage(const ConvLayer& layer, ChannelRange range, OutputForm form) {
  std::vector<double> gains;
  for (int channel = range.first; channel < range.end() && !layer.IsPadding(channel); ++channel) {
    gains.push_back(layer.Gain(channel));
  }
  const double least = *std::min_element(gains.begin(), gains.end());
  const double largest = *std::max_element(gains.begin(), gains.end());
  gains.resize(range.count, largest);

  // Saturation gives an activation for free when its range is the whole of int8. Otherwise the
  // clamp does, and needs v to be finer than the output.
  const Range activation = layer.activation_range();
  const bool clamps = activation != RangeOf(DataType::kInt8);
  OutputStage stage;
  ChooseScaling(stage, largest, least == largest && (!clamps || largest < 0.5), form);

  const int zero_point = Int8ZeroPoint(layer.output());
  stage.offset = form == OutputForm::kFloorWithLift ? -128 : zero_point;
  const double unit = std::ldexp(stage.multiplier.real(), -stage.positive_shift);
  for (int i = 0; i < range.count; ++i) {
    stage.channels.push_back(
        PlanChannel(layer, range.first + i, gains[i], unit, zero_point - stage.offset));
  }
  if (clamps) stage.clamp = PlanClamp(stage, activation);
  if (NeedsNegation(layer, range)) Negate(stage);
  return stage;
}

}  // namespace rocket::compiler
