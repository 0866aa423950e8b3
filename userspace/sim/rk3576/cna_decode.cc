// SPDX-License-Identifier: MIT
// Reads a convolution's geometry from the registers, and checks every copy of it.
#include <algorithm>
#include <cstdlib>

#include "userspace/sim/rk3576/cna.h"

namespace rocket::sim::rk3576 {

Cna::Cna(Task& task)
    : task_(task),
      regs_(task.regs),
      kind_(static_cast<Kind>(
          regs_.GetOneOf(cna::kKind, {kDirect, kDepthwise, kNarrowImage, kImage}))) {
  CheckOverflows();
  out_ = {.depthwise = kind_ == kDepthwise,
          .width = static_cast<int>(regs_.Get(core::kWidth)),
          .height = static_cast<int>(regs_.Get(core::kHeight)),
          .channels = static_cast<int>(regs_.Get(core::kChannels))};
  DecodePrecision();
  regs_.Expect({&core::kDepthwise, &core::kDepthwiseCompanion}, out_.depthwise);
  regs_.Expect(cna::kOutputWidth, out_.width);
  regs_.Expect(cna::kOutputPixels, out_.width * out_.height);
  DecodeBufferWindow();
  if (!packed() || out_.is_float) regs_.GetOneOf(cna::kRuntimePatch, {0, 0x777});
  task.WrongUnless(20, cna::kBufferEnable, 1);

  DecodeWindow();
  if (packed()) {
    DecodeImage();
  } else {
    DecodeCube();
  }
  DecodePadding();
  DecodeWeights();
  DecodeFeatureArea();
  DecodeReuse();
  CheckWeightArea();
}

// A size too large for its field spills into the bits above it.
void Cna::CheckOverflows() {
  Effects& effects = task_.effects;
  if (regs_.Peek(core::kChannels) >> 13 != 0) {
    effects.Hang(14, core::kChannels, "is over 8192");
    effects.Abandon(14, core::kChannels, "is over 8192", Outcome::kUnwritten);
  }
  if (regs_.Peek(cna::kWidth) >> 29 != 0) {
    task_.shared.on_next_job = {14, Outcome::kWrong};
    effects.Abandon(14, cna::kWidth, "is over 8192", Outcome::kWrong);
  }
  if ((regs_.Peek(cna::kKernelWidth) & 0xe0e00000) != 0) {
    effects.Abandon(14, cna::kKernelWidth, "or the height is over 32", Outcome::kWrong);
  }
  if ((regs_.Peek(cna::kStrideY) & 0xc0) != 0) {
    effects.Abandon(14, cna::kStrideY, "is over 7", Outcome::kWrong);
  }
}

void Cna::DecodePrecision() {
  out_.is_float = regs_.GetOneOf(core::kOperandType, {0, 2}) == 2;
  regs_.Expect(core::kDirect, !out_.depthwise && !out_.is_float);
  out_.vendor_float =
      out_.is_float && (!task_.fetches_operands || regs_.Peek(rdma::kBsFetch) != 0x710);
  ExpectThat(!out_.is_float || ((!out_.depthwise || out_.vendor_float) && kind_ != kImage),
             cna::kKind, "is not modelled with this operand type");
  if (!out_.is_float) return;
  regs_.Expect(cna::kPadValue, 0);
  if (out_.vendor_float) {
    regs_.Expect({&cna::kInputPrecision, &cna::kOperandPrecision}, 2);
    return regs_.Expect(cna::kFloatEnable, 1);
  }
  ExpectThat(out_.channels % 16 == 0, core::kChannels, "is not a multiple of 16, in fp16");
  task_.WrongUnless(29, cna::kInputPrecision, 2);
  task_.WrongUnless(29, cna::kOperandPrecision, 2);
  task_.WrongUnless(29, cna::kFloatEnable, 1);
  if (!packed()) task_.WrongUnless(29, cna::kFetchChannels, 16);
  if (out_.channels > 32) {
    task_.effects.Damage(26, core::kChannels, "is over 32, in fp16", Outcome::kUnwritten, {32});
  }
}

void Cna::DecodeWindow() {
  const auto get = [&](const hw::Field& field) { return static_cast<int>(regs_.Get(field)); };
  x_ = {get(cna::kWidth), get(cna::kKernelWidth), get(cna::kStrideX), 1, get(cna::kPadLeft)};
  y_ = {get(cna::kHeight), get(cna::kKernelHeight), get(cna::kStrideY), 1, get(cna::kPadTop)};
  x_.upsample = regs_.GetOneOf(cna::kUpsampleX, {1, 2, 4, 8});
  y_.upsample = regs_.GetOneOf(cna::kUpsampleY, {1, 2, 4, 8});
  if (x_.upsample * y_.upsample > 1) {
    regs_.Expect({&cna::kStrideX, &cna::kStrideY, &cna::kDilationX, &cna::kDilationY}, 1);
    regs_.Expect({&cna::kKeepRows, &cna::kPackedEnable}, 0);
  }
  if (!task_.Assumes("dilation", "hangs")) {
    x_.dilation = get(cna::kDilationX);
    y_.dilation = get(cna::kDilationY);
    if (task_.Assumes("dilation", "ignored")) x_.dilation = y_.dilation = 1;
  }
  out_.one_tap = taps() == 1;
  channels_ = get(cna::kFetchChannels);
  pad_value_ = regs_.Get(cna::kPadValue);
  feature_address_ = regs_.GetAddress(cna::kFeatureAddress);
  kept_rows_ = get(cna::kKeepRows) != 0 ? y_.inputs - get(cna::kFetchHeight) : 0;
  ExpectThat(kept_rows_ > 0 || get(cna::kKeepRows) == 0, cna::kKeepRows,
             "is set, with no row kept");
  regs_.Expect(cna::kFetchHeight, y_.inputs - kept_rows_);
  regs_.Expect(cna::kRowWidth, kind_ == kNarrowImage ? pitch() : x_.inputs);
  // With a stride of 0, the vendor's Expand repeats a lone row or column.
  ExpectThat(x_.stride > 0 || x_.inputs == 1, cna::kStrideX, "is 0");
  ExpectThat(y_.stride > 0 || y_.inputs == 1, cna::kStrideY, "is 0");
}

void Cna::DecodePadding() {
  const auto agree = [&](const Axis& x, const Axis& y) {
    return regs_.Get(cna::kPadRight) == std::max(x.Overhang(out_.width), 0) &&
           regs_.Get(cna::kPadBottom) == std::max(y.Overhang(out_.height), 0);
  };
  Axis swapped_x = x_;
  Axis swapped_y = y_;
  std::swap(swapped_x.kernel, swapped_y.kernel);
  if (!agree(x_, y_) && agree(swapped_x, swapped_y)) {
    task_.effects.Abandon(22, cna::kKernelWidth, "is swapped with the height", Outcome::kWrong);
  }
  const auto check = [&](const Axis& axis, int outputs, const hw::Field& near,
                         const hw::Field& far) {
    const int span = std::max((axis.kernel - 1) * axis.dilation + 1, axis.upsample);
    regs_.Expect(far, std::max(axis.Overhang(outputs), 0));
    ExpectThat(axis.pad < span, near, "is not less than the kernel");
    ExpectThat(axis.Overhang(outputs) < span, far, "is not less than the kernel");
  };
  check(x_, out_.width, cna::kPadLeft, cna::kPadRight);
  check(y_, out_.height, cna::kPadTop, cna::kPadBottom);
}

void Cna::DecodeCube() {
  group_stride_ = regs_.Get(cna::kGroupStride);
  regs_.Expect(cna::kChannels, channels_);
  regs_.Expect({&cna::kFetchWidth, &cna::kRowEnd}, x_.inputs);
  if (regs_.Get(cna::kRowEndLow) != x_.inputs && task_.Assumes("row-end-low", "matters")) {
    task_.WrongUnless(21, cna::kRowEndLow, x_.inputs);
  }
  // Rows are fetched in fours, or singly.
  if (regs_.Get(cna::kGroupLineOff) == 0) {
    regs_.Expect(cna::kLineStride, 4 * x_.inputs);
  } else {
    regs_.GetOneOf(cna::kLineStride, {x_.inputs, y_.inputs == 1 ? group_stride_ : x_.inputs});
  }
  const int atoms = x_.inputs * (y_.inputs - kept_rows_);
  regs_.GetOneOf(cna::kFetchedAtoms, {RoundUp(atoms, 4), atoms == 1 ? 1 : RoundUp(atoms, 4)});

  // Four atoms share a granule, and a pixel's last three take a whole one.
  const int64_t groups = DivideUp(channels_ * element_bytes(), 16);
  row_granules_ = DivideUp(x_.inputs * (groups + (groups % 4 == 3)), 4);
  if (y_.stride > 0 && regs_.Get(cna::kRowGranules) < row_granules_) {
    task_.WrongUnless(out_.is_float     ? 29
                      : groups % 4 == 3 ? 18
                                        : 21,
                      cna::kRowGranules, row_granules_);
  }
  // With rows of whole granules a pitch has sometimes worked, so that case stays unknown.
  if (x_.inputs * groups % 4 != 0) task_.WrongUnless(33, cna::kRowAdvance, row_granules_);
  regs_.Expect(cna::kRowAdvance, row_granules_);
  if (!out_.depthwise && task_.Assumes("extra-lanes", "summed"))
    channels_ = RoundUp(channels_, 16 / element_bytes());
}

void Cna::DecodeImage() {
  Effects& effects = task_.effects;
  if (kind_ == kImage) {
    const auto blank_if = [&](bool fires, const hw::Field& field, const char* why) {
      if (fires) effects.Abandon(23, field, why, Outcome::kUnwritten);
    };
    blank_if(x_.pad + regs_.Get(cna::kPadRight) == 0, cna::kPadLeft, "is 0, with a packed image");
    blank_if(channels_ == 1, cna::kFetchChannels, "is 1, with a packed image");
    // The vendor's networks have 8 and 16 outputs, and say that their one pass has one group.
    blank_if(out_.channels == 16 && regs_.Get(dpu::kLastPassGroups) == 2, dpu::kLastPassGroups,
             "is 2, with a packed image and 16 outputs");
    regs_.GetOneOf(core::kChannels, {8, 16, 32, 64});
    ExpectThat(x_.pad > 0 || out_.width * x_.stride == x_.inputs, cna::kPadLeft,
               "is 0, with a packed row that the output does not span: reports disagree");
    if (out_.width * x_.stride != x_.inputs) {
      effects.Abandon(24, cna::kOutputWidth, "does not span the packed row", Outcome::kWrong);
    }
    if (out_.width % 16 != 0) {
      effects.Damage(24, cna::kOutputWidth, "is no multiple of 16", Outcome::kWrong,
                     {.first_row = 1});
    }
  }
  regs_.GetOneOf(cna::kFetchChannels, {1, 2, 3, 4});
  regs_.Expect(cna::kPackedChannels, channels_);
  regs_.Expect({&cna::kPackedEnable, &cna::kGroupLineOff, &core::kPacked}, 1);
  regs_.Expect(cna::kChannels, kind_ == kImage ? 4 * x_.kernel : channels_);
  regs_.Expect(cna::kKeepRows, 0);

  const int row_atoms = pitch() * channels_ * element_bytes() / 16;
  ExpectThat(kind_ != kImage || pitch() == x_.inputs, cna::kWidth, "does not fill whole atoms");
  row_granules_ = pitch() * element_bytes() / 16 + (kind_ == kImage);
  regs_.Expect({&cna::kFetchWidth, &cna::kLineStride}, row_atoms);
  regs_.Expect({&cna::kGroupStride, &cna::kFetchedAtoms}, row_atoms * y_.inputs);
  regs_.Expect(cna::kRowEnd, row_granules_);
  regs_.Ignore(cna::kRowEndLow);
  regs_.Expect(cna::kRowAdvance, kind_ == kImage ? row_granules_ : pitch());
  DecodeConverter();
}

// With its lanes off, the converter was measured to pass bytes through unchanged, at a gain of 1
// and with any offset.
void Cna::DecodeConverter() {
  regs_.Expect(cna::kConverterMode, out_.is_float ? 9 : 0);
  const bool on = !out_.is_float &&
                  regs_.GetOneOf(cna::kRuntimePatch, {0, 0x111 * ((1 << channels_) - 1)}) != 0;
  for (const auto& [scale, shift, offset] : std::span(kConverterLanes).first(channels_)) {
    if (on) {
      lanes_.push_back({regs_.Get(scale), regs_.Get(shift), regs_.Get(offset)});
      ExpectThat(lanes_.back().scale < 0x8000, scale, "may be negative");
      continue;
    }
    regs_.Expect(scale, 1 << 14);
    regs_.Expect(shift, 14);
    regs_.Ignore(offset);
  }
  // The vendor gives the padding both before and after the converter, so either may be what counts.
  const uint32_t pixel = on ? regs_.Get(cna::kPadPixel) : 0;
  for (size_t i = 0; pixel != 0 && i < lanes_.size(); ++i) {
    const int pad = static_cast<int8_t>(pad_value_ >> 8 * i);
    ExpectThat(std::abs(lanes_[i].Convert(pixel >> 8 * i) - pad) <= 1, cna::kPadPixel,
               "does not convert to the pad value");
  }
}

void Cna::DecodeWeights() {
  weight_address_ = regs_.GetAddress(cna::kWeightAddress);
  int64_t kernel_bytes = RoundUp(channels_ * element_bytes(), 16) * taps();
  if (packed())
    kernel_bytes =
        kind_ == kImage ? y_.kernel * RoundUp(4 * x_.kernel, 16) : 4 * element_bytes() * taps();
  if (kind_ == kDirect && regs_.Get(cna::kKernelBytes) == channels_ * taps() * element_bytes()) {
    task_.WrongUnless(18, cna::kKernelBytes, kernel_bytes);
  }
  regs_.Expect(cna::kKernelBytes, kernel_bytes);

  kernels_ = out_.depthwise ? 2 / element_bytes()
                            : RoundUp(out_.channels, packed() ? 16 / element_bytes() : 2);
  weight_bytes_ = kernels_ * kernel_bytes;
  if (out_.depthwise) regs_.Expect(core::kChannels, channels_);
  if (!out_.depthwise && out_.channels % 2 == 1 && regs_.Get(cna::kKernels) == out_.channels) {
    task_.effects.Damage(18, cna::kKernels, "is odd", Outcome::kWrong, {out_.channels / 32 * 32});
    regs_.Ignore(cna::kWeightBytes);
  } else {
    regs_.Expect(cna::kKernels, kernels_);
    regs_.Expect(cna::kWeightBytes, weight_bytes_);
  }
  regs_.Expect(cna::kWeightTerm, kernel_bytes * 2 / element_bytes() / (out_.depthwise ? 16 : 1));

  // These are the largest tasks that a board is reported to finish.
  constexpr int kMostChannels = 2944;
  constexpr int64_t kMostWeightBytes = 6 << 20;
  if (!out_.depthwise && (out_.channels >= 3072 || weight_bytes_ > kMostWeightBytes)) {
    const int written = std::min<int64_t>(kMostChannels, kMostWeightBytes / slice_bytes() * 32);
    task_.effects.Damage(13, cna::kWeightBytes, "covers too many channels", Outcome::kUnwritten,
                         {written});
  }
}

}  // namespace rocket::sim::rk3576
