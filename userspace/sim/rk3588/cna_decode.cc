// SPDX-License-Identifier: MIT
// What the CNA's registers say, and whether a board would run them.
#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3588/cna.h"
#include "userspace/sim/rk3588/numbers.h"

namespace rocket::sim::rk3588 {

Cna::Cna(Task& task)
    : task_(task),
      regs_(task.regs),
      precision_(regs_.OneOf(cna::kInputPrecision, {kInt8, kFp16, kBf16, kInt4, kTf32})),
      depthwise_(regs_.OneOf(cna::kKind, {0, kDepthwiseKind}) != 0),
      packed_(regs_[cna::kPackedEnable] != 0),
      channels_(regs_[cna::kChannels]),
      kernels_(regs_[cna::kKernels]),
      pass_(precision_ == kTf32 ? 16 : LanesOf(precision_) * (depthwise_ ? 4 : 2)),
      tile_(precision_ == kTf32 ? 16 : 32) {
  const auto get = [&](const hw::Field& field) { return static_cast<int>(regs_[field]); };
  const auto spread = [&](const hw::Field& field) -> int {
    return regs_.OneOf(field, {1, 2, 4, 8});
  };
  x_ = {get(cna::kWidth),     get(core::kWidth),       get(cna::kKernelWidth), get(cna::kStrideX),
        get(cna::kDilationX), spread(cna::kUpsampleX), get(cna::kPadLeft)};
  y_ = {get(cna::kHeight),    get(core::kHeight),      get(cna::kKernelHeight), get(cna::kStrideY),
        get(cna::kDilationY), spread(cna::kUpsampleY), get(cna::kPadTop)};
  CheckModes();
  CheckSizes();
  CheckBuffer();
}

int Cna::groups() const { return channels_ / LanesOf(precision_); }

void Cna::CheckModes() const {
  regs_.Expect({&cna::kOperandPrecision, &core::kPrecision}, precision_);
  regs_.Expect({&core::kDepthwise}, depthwise_);
  regs_.Expect({&cna::kTransposed}, x_.spread * y_.spread > 1);
  regs_.Expect({&cna::kUnaligned}, packed_);
  regs_.ExpectUsual({&core::kSumShift, &cna::kKeepFeatures});
  if (!IsReal(precision_))
    regs_.Expect({&core::kRequantises}, regs_[dpu::kOutputPrecision] == kInt8);
  if (depthwise_) regs_.OneOf(cna::kInputPrecision, {kInt8, kFp16});
  if (packed_) {
    regs_.OneOf(cna::kInputPrecision, {kInt8, kFp16});
    regs_.OneOf(cna::kPackedChannels, {1, 2, 3, 4});
    regs_.Expect({&cna::kKind}, 0);
    regs_.Expect({&cna::kSingleRows}, 1);
    regs_.Expect({&cna::kChannels}, LanesOf(precision_));
    regs_.Expect({&cna::kLineStride}, x_.inputs);
  } else {
    regs_.ExpectUsual({&cna::kPackedChannels});
  }
  if (packed_ && precision_ == kInt8 && regs_[cna::kConverterMode] == 0) {
    regs_.Expect({&cna::kConverterLanes}, (1 << 4 * regs_[cna::kPackedChannels]) - 1);
  } else if (!packed_ && precision_ == kInt8 && regs_[cna::kConverterMode] == kRescalesCube) {
    regs_.Expect({&cna::kConverterLanes}, 0xffff);
  } else {
    regs_.ExpectUsual({&cna::kConverterMode, &cna::kConverterLanes});
  }
}

void Cna::CheckSizes() const {
  for (const hw::Field* size : {&cna::kWidth, &cna::kHeight, &cna::kChannels, &cna::kKernels,
                                &cna::kKernelWidth, &cna::kKernelHeight, &cna::kLeadRows}) {
    StallUnless(regs_[*size] > 0, *size, "is 0; has a size passed its field (K14)?");
  }
  StallUnless(y_.inputs <= 1022, cna::kHeight, "is over 1022 (K14)");
  StallUnless(channels_ % LanesOf(precision_) == 0, cna::kChannels, "does not fill whole atoms");
  StallUnless((regs_[cna::kRealChannels] - 1) % 64 / LanesOf(precision_) ==
                      (channels_ - 1) % 64 / LanesOf(precision_) ||
                  regs_[cna::kRealChannels] <= channels_,
              cna::kRealChannels, "is more than the channels");
  regs_.Expect({&cna::kFetchWidth}, x_.inputs);
  regs_.Expect({&cna::kFetchHeight}, y_.inputs);
  regs_.Expect({&cna::kFetchChannels}, channels_);
  regs_.Expect({&cna::kOutputWidth}, x_.outputs);
  regs_.Expect({&cna::kOutputPixels}, int64_t{x_.outputs} * y_.outputs);

  const int64_t kernel_bytes = int64_t{16} * taps() * (depthwise_ ? HeldGroups() : groups());
  if (depthwise_) {
    regs_.Expect({&cna::kKernels}, 1);
  } else {
    StallUnless(precision_ != kInt8 || kernels_ % 2 == 0, cna::kKernels, "is odd");
    StallUnless(RoundUp(kernels_, pass_) == RoundUp(regs_[core::kChannels], pass_), cna::kKernels,
                "does not end in the last pass");
  }
  regs_.Expect({&cna::kKernelBytes}, kernel_bytes);
  regs_.Expect({&cna::kWeightBytes}, kernel_bytes * kernels_);
  StallUnless(!depthwise_ || RoundUp(channels_, pass_) == RoundUp(regs_[core::kChannels], pass_),
              cna::kChannels, "does not end in the last pass");
}

void Cna::CheckBuffer() const {
  constexpr int64_t kBankBytes = 64 * kBankGranules;
  Effects& effects = task_.effects;
  const int64_t feature_banks = regs_[cna::kFeatureBanks];
  regs_.Expect({&cna::kWeightBanks}, kBanks - feature_banks);
  if (regs_[cna::kFcBanks] != 0) effects.Damage(9, cna::kFcBanks, "is not 0", Outcome::kWrong);

  const int64_t pitch = RoundUp(x_.inputs, LanesOf(precision_));
  const int64_t row = packed_ ? pitch / 4 : DivideUp(x_.inputs * HeldGroups(), 4);
  if (packed_) regs_.Expect({&cna::kRowGranules}, pitch * y_.inputs);
  // A task that only repeats its input may give its rows no room.
  if (!packed_ && regs_[cna::kRowGranules] < row && y_.stride > 0) {
    effects.Damage(4, cna::kRowGranules, fmt::format("is less than {}", row), Outcome::kWrong);
  }
  const int held =
      feature_banks * kBankGranules / std::max(row, packed_ ? 0 : regs_[cna::kRowGranules]);
  if (held < y_.inputs) {
    const int first = held * y_.spread + y_.pad - (y_.kernel - 1) * y_.dilation;
    effects.Damage(
        4, cna::kFeatureBanks, "leaves no room for the last rows", Outcome::kWrong,
        {.first_row = static_cast<int>(DivideUp(std::max(first, 0), std::max(y_.stride, 1)))});
  }

  const int64_t weight_banks = kBanks - feature_banks;
  if (regs_[cna::kWeightBytes] <= weight_banks * kBankBytes) return;
  StallUnless(!depthwise_, cna::kWeightBanks, "does not hold the depthwise weights");
  StallUnless(regs_[cna::kKeepWeights] == 0, cna::kKeepWeights, "keeps weights that stream");
  const int64_t needed = std::max<int64_t>(DivideUp(32 * regs_[cna::kKernelBytes], kBankBytes), 2);
  if (weight_banks < needed + (precision_ == kInt8))
    Stall("K9: {} banks are too few for the weights to stream through", weight_banks);
}

}  // namespace rocket::sim::rk3588
