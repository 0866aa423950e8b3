// SPDX-License-Identifier: MIT
// Chooses the integers that turn a channel's sum into its output byte:
//
//   p   = (sum + bias) * gain
//   v   = clamp(round(p / 2^(p >= 0 ? positive_shift : negative_shift)))
//   out = saturate(round(v * multiplier.value / 2^multiplier.shift) + offset)
#pragma once

#include <optional>
#include <vector>

#include "userspace/npu/conv_layer.h"
#include "userspace/npu/fixed_tiling.h"

namespace rocket::npu {

// A real factor, as value / 2^shift.
struct Multiplier {
  int value;  // Nearest() gives 0x4000 to 0x7fff, and a negated stage the negative of that.
  int shift;

  static Multiplier Nearest(double real);
  double real() const;
};

struct OutputStage {
  struct Channel {
    int64_t bias;
    int gain;
    bool
        served;  // The stage suits this channel. If it does not, the channel's output is of no use.
  };

  std::vector<Channel> channels;
  int positive_shift = 0;
  int negative_shift = 0;
  std::optional<Range> clamp;
  Multiplier multiplier{};
  int offset = 0;
  // The weights are stored negated, and the rest of the stage makes up for it.
  bool negated = false;
  bool biases_only = false;  // The coefficients have the short form that Scaling describes.
};

// A fused operator needs v to be in whole output steps, or in fine fractions of them.
struct Resolution {
  enum { kAny, kWholeSteps, kFineSteps } kind = kAny;
  // This is in output steps. Two values less than a step apart round to within 1 of each other. The
  // rest of the step is for the first shift's rounding.
  double largest_error = 0.99;
};

// Declines unless every output is sure to be within 1 of exact arithmetic.
OutputStage PlanOutputStage(const ConvLayer& layer, ChannelRange range,
                            const Resolution& resolution = {});

// For channels whose gains lie too far apart to share a multiplier, this returns as few stages as
// it can find. Exactly one of them serves each channel.
std::vector<OutputStage> PlanOutputStages(const ConvLayer& layer, ChannelRange range);

// Returns the stage that has the given scaling, however coarse that is.
OutputStage OutputStageWith(const ConvLayer& layer, ChannelRange range, const Scaling& scaling);

}  // namespace rocket::npu
