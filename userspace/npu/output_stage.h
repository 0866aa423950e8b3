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

struct Multiplier {
  int value;  // 0x4000 to 0x7fff, unless negated.
  int shift;

  static Multiplier Nearest(double real);
  double real() const;
};

struct OutputStage {
  struct Channel {
    int64_t bias;
    int gain;
    bool served;  // If not, its output is of no use.
  };

  std::vector<Channel> channels;
  int positive_shift = 0;
  int negative_shift = 0;
  std::optional<Range> clamp;
  Multiplier multiplier{};
  int offset = 0;
  // The weights are stored negated, and the rest of the stage makes up for it.
  bool negated = false;
  bool biases_only = false;
};

// What v must be for the stage that follows it.
struct Grain {
  enum { kAny, kWholeSteps, kFineSteps } kind = kAny;
  // In output steps. Two values less than a step apart round to within 1 of each other. The rest of
  // the step is for the first shift's rounding.
  double largest_error = 0.99;
};

// Declines unless every output is sure to be within 1 of exact arithmetic.
OutputStage PlanOutputStage(const ConvLayer& layer, ChannelRange range, OutputForm form,
                            const Grain& grain = {});

// As few stages as it finds, each channel served by exactly one of them.
std::vector<OutputStage> PlanOutputStages(const ConvLayer& layer, ChannelRange range,
                                          OutputForm form);

// With another generator's scaling, however coarse it is.
OutputStage OutputStageWith(const ConvLayer& layer, ChannelRange range, OutputForm form,
                            const Scaling& scaling);

}  // namespace rocket::npu
