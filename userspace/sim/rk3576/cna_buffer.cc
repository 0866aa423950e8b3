// SPDX-License-Identifier: MIT
// Models a task's window of the convolution buffer, which holds a ring of input rows and then the
// banks for the weights.
#include <algorithm>

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/cna.h"

namespace rocket::sim::rk3576 {
namespace {

constexpr int64_t kWindowGranules = 7168;
constexpr int64_t kFirstWindowMode = *cna::kReuseMode.usual;
constexpr int64_t kLeastArea = 4096;
constexpr int64_t kGranuleBytes = 64;
constexpr int64_t kBankBytes = 65536;

}  // namespace

// The second window is known only in the forms that the vendor's compiler gives it.
void Cna::DecodeBufferWindow() {
  const int64_t flag = regs_.Get(cna::kReuseMode) & kReusesFeatures;
  if (regs_.GetOneOf(cna::kReuseMode, {kFirstWindowMode | flag, 0x10e | flag}) ==
      (kFirstWindowMode | flag)) {
    regs_.GetOneOf(cna::kBankHint, {0x404, 0x505});
  } else {
    regs_.GetOneOf(cna::kBankHint, {0x40b, 0x50c});
    window_start_ = kWindowGranules;
  }
}

void Cna::DecodeFeatureArea() {
  Effects& effects = task_.effects;
  feature_area_ = regs_.Get(cna::kFeatureGranules) - window_start_;
  if (feature_area_ >> 12 != 1) {
    effects.Abandon(11, cna::kFeatureGranules, "lies outside the window", Outcome::kWrong);
  }
  if (feature_area_ >= kLeastArea + 3060) {
    effects.Abandon(11, cna::kFeatureGranules, "leaves no room for weights", Outcome::kUnwritten);
  }
  if (window_start_ == 0) {
    regs_.GetOneOf(cna::kFeatureGranules, {4096, 4352, 4608, 5120, 5376, 5632, 6144});
  } else {
    regs_.GetOneOf(cna::kFeatureGranules, {window_start_ + 4096, window_start_ + 5120});
  }
  regs_.Expect(cna::kRowGranules, y_.stride > 0 ? row_granules_ : 0);
  regs_.Expect(cna::kFetchedGranules, row_granules_ * (y_.inputs - kept_rows_));
  if (row_granules_ * y_.inputs > feature_area_) {
    effects.Abandon(10, cna::kFetchedGranules, "overflows the feature area", Outcome::kWrong);
  }

  int64_t granted = feature_area_;
  const bool few_weights = out_.depthwise ? taps() == 1 : slice_bytes() <= 1024;
  if (feature_area_ % 1024 != 0 && feature_area_ > 5120) granted = 5152;
  if (feature_area_ < 5120 && !few_weights) granted = kLeastArea;
  if (task_.Assumes("feature-area", "capped")) granted = kLeastArea;
  if (row_granules_ * y_.inputs > granted) {
    // Find the first output row whose window reaches a row that did not fit.
    const int reach = granted / row_granules_ + y_.pad - (y_.kernel - 1);
    effects.Damage(
        11, cna::kFeatureGranules, "is granted only in part", Outcome::kWrong,
        {.first_row = static_cast<int>(DivideUp(std::max(reach, 0), std::max(y_.stride, 1)))});
  }
}

void Cna::DecodeReuse() {
  first_granule_ = regs_.Get(cna::kFirstGranule) - window_start_;
  ExpectThat(first_granule_ >= 0, cna::kFirstGranule, "lies before the window");
  task_.WrongUnless(kept_rows_ > 0 ? 22 : 11, cna::kFetchGranule,
                    window_start_ + (first_granule_ + kept_rows_ * row_granules_) % feature_area_);
  ExpectThat(kept_rows_ > 0 || first_granule_ + row_granules_ * y_.inputs <= feature_area_,
             cna::kFirstGranule, "puts rows past the feature area");
  if (kept_rows_ > 0) regs_.Expect(cna::kContinuesReuse, 1);
  if (regs_.Get(cna::kContinuesReuse) == 0 || regs_.Get(cna::kReuseMode) & kReusesFeatures) return;

  const std::optional<HeldRows>& held = task_.retained.rows;
  if (!held || held->weight_address != weight_address_) {
    task_.effects.Abandon(20, cna::kContinuesReuse, "follows no task with the same weights",
                          Outcome::kWrong);
  }
  if (kept_rows_ > 0 && feature_address_ < held->end_address) {
    task_.effects.Abandon(22, cna::kFeatureAddress, "fetches again rows that the task before did",
                          Outcome::kWrong);
  }
}

Bytes Cna::KeptRows() const {
  if (kept_rows_ == 0) return {};
  const std::optional<HeldRows>& held = task_.retained.rows;
  const size_t row_bytes = x_.inputs * channels_ * element_bytes();
  for (int row = 0; held && row + kept_rows_ <= held->rows; ++row) {
    if (held->features.size() == held->rows * row_bytes &&
        (held->first_granule + row * held->row_granules) % feature_area_ == first_granule_) {
      return ToBytes(ByteView(held->features).subspan(row * row_bytes, kept_rows_ * row_bytes));
    }
  }
  task_.effects.Abandon(22, cna::kFirstGranule, "is at no row of the task before", Outcome::kWrong);
}

void Cna::CheckWeightArea() {
  Effects& effects = task_.effects;
  const int64_t area = (kWindowGranules - feature_area_) * kGranuleBytes / kBankBytes * kBankBytes;
  const auto stall_at = [&](int channel) {
    const std::string why =
        fmt::format("leaves too little room for the weights of channel {}", channel);
    effects.Hang(12, cna::kFeatureGranules, why);
    effects.Damage(12, cna::kFeatureGranules, why, Outcome::kUnwritten, {channel});
    if (task_.Assumes("blank-after-stall", "on"))
      task_.shared.on_next_job = {12, Outcome::kUnwritten};
  };

  if (out_.depthwise) {
    // As with features, three groups left over take the room of four.
    const int64_t groups = DivideUp(channels_ * element_bytes(), 16);
    if (weight_bytes_ > area) {
      stall_at(0);
    } else if (32 / element_bytes() * (groups + (groups % 4 == 3)) * taps() > area) {
      effects.Damage(12, cna::kWeightBytes, "wraps around the weight area", Outcome::kWrong,
                     {0, 48});
    }
    return;
  }
  // Slices of kernels stream through the area, each from the bank where the last one ended.
  const int slice_kernels = out_.is_float ? 16 : 32;
  for (int slice = 0; slice * slice_kernels < out_.channels; ++slice) {
    if (slice * slice_bytes() % kBankBytes + slice_bytes() > area) {
      stall_at(slice * slice_kernels);
      return;
    }
  }
}

}  // namespace rocket::sim::rk3576
