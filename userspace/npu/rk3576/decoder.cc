// SPDX-License-Identifier: MIT
#include "userspace/npu/rk3576/decoder.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"

namespace rocket::rk3576 {
namespace {

// Returns the last value that the task itself writes to the field, if it writes one.
std::optional<int64_t> OwnValue(const Task& task, const hw::Field& field) {
  std::optional<int64_t> value;
  for (const uint64_t word : task.words) {
    const auto command = hw::Command::FromWord(word);
    if (command.offset == field.offset) value = field.Decode(command.value);
  }
  return value;
}

// The second window of the convolution buffer has no room for the largest feature area.
bool FitsSecondWindow(int64_t granules) { return granules == 4096 || granules == 5120; }

}  // namespace

TaskKind Decoder::KindOf(const Task& task) const {
  if (task.blocks & kPoolingBlocks) return TaskKind::kPooling;
  if (task.blocks == kConvolutionBlocks) return TaskKind::kConvolution;
  if (task.blocks == kMatmulBlocks) return TaskKind::kMatmul;
  return task.blocks == kDpuBlocks ? TaskKind::kElementwise : TaskKind::kOther;
}

bool Decoder::IsOutputAddress(uint64_t word) const {
  const uint16_t offset = hw::Command::FromWord(word).offset;
  return offset == dpu::kOutputAddress.offset || offset == ppu::kOutputAddress.offset;
}

bool Decoder::NeedsChain(const Task& task) const {
  return OwnValue(task, cna::kContinuesReuse) == 1 &&
         (OwnValue(task, cna::kReuseMode).value_or(0) & kDummyTask) == 0;
}

std::array<uint64_t, hw::kTrailerWords> Decoder::Trailer(
    const Task& task, std::optional<hw::TaskLocation> next) const {
  const bool int4 = !next && OwnValue(task, cna::kInt4Weights).value_or(0) != 0;
  return int4 ? LongEnding() : hw::Trailer(kChip, task.blocks, next);
}

bool Decoder::CanOverlap(const Task& task) const {
  const TaskKind kind = KindOf(task);
  // These two use no part of the convolution buffer.
  if (kind == TaskKind::kElementwise || kind == TaskKind::kPooling) return true;
  return kind != TaskKind::kOther &&
         FitsSecondWindow(OwnValue(task, cna::kFeatureGranules).value_or(0));
}

// The two cores share one convolution buffer, and each lane is a window of seven of its banks.
void Decoder::MoveToLane(Task& task, int lane) const {
  constexpr int kBanks = 7;
  constexpr int kGranules = kBanks * 1024;
  const std::pair<const hw::Field*, int> shifts[] = {{&cna::kFeatureGranules, kGranules},
                                                     {&cna::kFirstGranule, kGranules},
                                                     {&cna::kFetchGranule, kGranules},
                                                     {&cna::kBankHint, kBanks},
                                                     {&cna::kReuseMode, 0x100 + kBanks}};
  for (const auto& [field, shift] : shifts) {
    const std::optional<int64_t> value = OwnValue(task, *field);
    if (!value) continue;
    Require(field != &cna::kFeatureGranules || FitsSecondWindow(*value),
            "the second window has no form for features that end at granule {}", *value);
    PatchField(task, *field, *value + lane * shift);
  }
}

bool Decoder::SetImageConverter(Task& task, std::span<const ChannelConversion> channels) const {
  for (size_t i = 0; i < channels.size(); ++i) {
    const auto [gain, offset] = channels[i];
    const bool fits = gain > 0x1p-30 && gain < 0x1p14 && std::abs(offset) < 0x1p15;
    if (i >= std::size(kConverterLanes) || !fits) return false;
    const int shift = 14 - std::ilogb(gain);
    PatchField(task, kConverterLanes[i].scale,
               std::min(std::lround(std::ldexp(gain, shift)), 0x7fffL));
    PatchField(task, kConverterLanes[i].shift, shift);
    PatchField(task, kConverterLanes[i].offset, std::lround(offset));
  }
  // The file gives the padding as a pixel too. Where the bytes are no pixels, that must follow.
  const auto only_shifts = [](const ChannelConversion& one) {
    return one.gain == 1 && one.offset == -128;
  };
  if (OwnValue(task, cna::kPadPixel).value_or(0) != 0 &&
      std::ranges::all_of(channels, only_shifts)) {
    const uint32_t lanes = UINT32_MAX >> 8 * (4 - channels.size());
    PatchField(task, cna::kPadPixel,
               (OwnValue(task, cna::kPadValue).value_or(0) ^ 0x80808080) & lanes);
  }
  // The file leaves the channels switched off. The vendor's runtime was seen to switch them on.
  PatchField(task, cna::kRuntimePatch, 0x111 * ((1 << channels.size()) - 1));
  return true;
}

}  // namespace rocket::rk3576
