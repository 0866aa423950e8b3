// SPDX-License-Identifier: MIT
// Reads a convolution's geometry from the registers, and checks every copy of it.
#include <algorithm>

#include "userspace/hw/registers.h"
#include "userspace/sim/cna.h"

namespace rocket::sim {

namespace cna = hw::cna;
namespace core = hw::core;

Cna::Cna(TaskRegisters& regs)
    : kind_(static_cast<Kind>(regs.GetOneOf(cna::kKind, {kDirect, kDepthwise, kPackedImage}))) {
  out_ = {.depthwise = kind_ == kDepthwise,
          .width = static_cast<int>(regs.Get(core::kWidth)),
          .height = static_cast<int>(regs.Get(core::kHeight)),
          .channels = static_cast<int>(regs.Get(core::kChannels))};
  regs.Expect(core::kDirect, !out_.depthwise);
  regs.Expect({&core::kDepthwise, &core::kDepthwiseCompanion}, out_.depthwise);
  regs.Expect(cna::kOutputWidth, out_.width);
  regs.Expect(cna::kOutputPixels, out_.width * out_.height);
  regs.GetOneOf(cna::kBankHint, {0x404, 0x505});
  regs.GetOneOf(cna::kRuntimePatch, {0, 0x777});
  regs.Ignore(cna::kRowEndLow);

  DecodeWindow(regs);
  if (kind_ == kPackedImage) {
    DecodePackedImage(regs);
  } else {
    DecodeCube(regs);
  }
  DecodeWeights(regs);
  DecodeBuffer(regs);
}

void Cna::DecodeWindow(TaskRegisters& regs) {
  width_ = regs.Get(cna::kWidth);
  height_ = regs.Get(cna::kHeight);
  channels_ = regs.Get(cna::kFetchChannels);
  kernel_width_ = regs.Get(cna::kKernelWidth);
  kernel_height_ = regs.Get(cna::kKernelHeight);
  stride_x_ = regs.Get(cna::kStrideX);
  stride_y_ = regs.Get(cna::kStrideY);
  pad_left_ = regs.Get(cna::kPadLeft);
  pad_top_ = regs.Get(cna::kPadTop);
  pad_value_ = regs.Get(cna::kPadValue);
  feature_address_ = regs.GetAddress(cna::kFeatureAddress);
  regs.Expect(cna::kFetchHeight, height_);
  regs.Expect(cna::kRowWidth, width_);
  ExpectThat(stride_x_ > 0, cna::kStrideX, "is 0");
  ExpectThat(stride_y_ > 0, cna::kStrideY, "is 0");

  const int right = (out_.width - 1) * stride_x_ + kernel_width_ - pad_left_ - width_;
  const int bottom = (out_.height - 1) * stride_y_ + kernel_height_ - pad_top_ - height_;
  regs.Expect(cna::kPadRight, std::max(right, 0));
  regs.Expect(cna::kPadBottom, std::max(bottom, 0));
  const char* const too_large = "is not less than the kernel";
  ExpectThat(pad_left_ < kernel_width_, cna::kPadLeft, too_large);
  ExpectThat(right < kernel_width_, cna::kPadRight, too_large);
  ExpectThat(pad_top_ < kernel_height_, cna::kPadTop, too_large);
  ExpectThat(bottom < kernel_height_, cna::kPadBottom, too_large);
}

void Cna::DecodeCube(TaskRegisters& regs) {
  group_stride_ = regs.Get(cna::kGroupStride);
  regs.Expect(cna::kChannels, channels_);
  regs.Expect({&cna::kFetchWidth, &cna::kRowEnd}, width_);
  regs.Expect(cna::kLineStride, 4 * width_);
  const int atoms = width_ * height_;
  regs.GetOneOf(cna::kFetchedAtoms, {RoundUp(atoms, 4), atoms == 1 ? 1 : RoundUp(atoms, 4)});

  // Four atoms share a granule, and a pixel's last three take a whole one.
  int64_t groups = DivideUp(channels_, 16);
  if (groups % 4 == 3) ++groups;
  row_granules_ = DivideUp(width_ * groups, 4);
}

void Cna::DecodePackedImage(TaskRegisters& regs) {
  regs.GetOneOf(cna::kFetchChannels, {2, 3, 4});
  regs.Expect(cna::kPackedChannels, channels_);
  regs.Expect({&cna::kPackedEnable, &cna::kGroupLineOff, &core::kPacked}, 1);
  regs.Expect(cna::kChannels, 4 * kernel_width_);

  // Outside these bounds a board writes nothing, or sheared rows.
  ExpectThat(pad_left_ > 0, cna::kPadLeft, "is 0 with a packed image");
  ExpectThat(out_.width % 16 == 0 && out_.width * stride_x_ == width_, cna::kOutputWidth,
             "must be a multiple of 16 and span the packed image's row");
  regs.GetOneOf(core::kChannels, {32, 64});

  const int row_atoms = width_ * channels_ / 16;
  row_granules_ = width_ / 16 + 1;
  regs.Expect({&cna::kFetchWidth, &cna::kLineStride}, row_atoms);
  regs.Expect({&cna::kGroupStride, &cna::kFetchedAtoms}, row_atoms * height_);
  regs.Expect(cna::kRowEnd, row_granules_);

  // The converter is on, at a gain of exactly 1 in each live lane.
  const hw::Field* const lanes[4][3] = {
      {&cna::kConverterScale0, &cna::kConverterShift0, &cna::kConverterOffset0},
      {&cna::kConverterScale1, &cna::kConverterShift1, &cna::kConverterOffset1},
      {&cna::kConverterScale2, &cna::kConverterShift2, &cna::kConverterOffset2},
      {&cna::kConverterScale3, &cna::kConverterShift3, &cna::kConverterOffset3}};
  regs.Expect(cna::kConverterMode, 0);
  for (int lane = 0; lane < channels_; ++lane) {
    regs.Expect(*lanes[lane][0], 1 << 14);
    regs.Expect(*lanes[lane][1], 14);
    regs.Ignore(*lanes[lane][2]);
  }
}

void Cna::DecodeWeights(TaskRegisters& regs) {
  weight_address_ = regs.GetAddress(cna::kWeightAddress);
  const int64_t kernel_bytes = kind_ == kPackedImage
                                   ? kernel_height_ * RoundUp(4 * kernel_width_, 16)
                                   : RoundUp(channels_, 16) * taps();
  kernels_ = out_.depthwise ? 2 : RoundUp(out_.channels, 2);
  weight_bytes_ = kernels_ * kernel_bytes;
  if (out_.depthwise) regs.Expect(core::kChannels, channels_);
  regs.Expect(cna::kKernels, kernels_);
  regs.Expect(cna::kKernelBytes, kernel_bytes);
  regs.Expect(cna::kWeightBytes, weight_bytes_);
  regs.Expect(cna::kWeightTerm, out_.depthwise ? kernel_bytes / 8 : 2 * kernel_bytes);
  ExpectThat(out_.channels < 3072 || out_.depthwise, core::kChannels,
             "is so large that a board leaves the last channels unwritten");
  ExpectThat(weight_bytes_ <= 6 << 20, cna::kWeightBytes,
             "is so large that a board leaves the last channels unwritten");
}

void Cna::DecodeBuffer(TaskRegisters& regs) {
  constexpr int64_t kWindowGranules = 7168;
  const int64_t feature_area = regs.GetOneOf(cna::kFeatureGranules, {4096, 5120, 6144});
  weight_area_ = (kWindowGranules - feature_area) * 64;
  regs.Expect({&cna::kRowGranules, &cna::kRowAdvance}, row_granules_);
  regs.Expect(cna::kFetchedGranules, row_granules_ * height_);
  ExpectThat(row_granules_ * height_ <= feature_area, cna::kFetchedGranules,
             "overflows the buffer's feature area");
  if (out_.depthwise) {
    const int64_t groups = DivideUp(channels_, 16);
    ExpectThat(32 * (groups + (groups % 4 == 3)) * taps() <= weight_area_, cna::kWeightBytes,
               "overflows the buffer's weight area");
  }
}

}  // namespace rocket::sim
