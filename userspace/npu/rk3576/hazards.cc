// SPDX-License-Identifier: MIT
// The register values with which an RK3576 is reported to hang or to give wrong data. A rule
// applies only to the kind of task in which it was measured. docs/hazards.md lists them by number.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "userspace/npu/rk3576/decoder.h"

namespace rocket::rk3576 {
namespace {

// Whether `test` holds for the int16 at `column` of any channel's coefficients.
template <typename Test>
bool AnyCoefficient(const Program& program, const TaskFields& task, size_t column, Test test) {
  const ByteView table = ConstantsAt(program, task, rdma::kCoefficientAddress);
  const size_t record = RecordBytes(task);
  for (int64_t channel = 0; channel < task[rdma::kChannels]; ++channel) {
    const size_t at = channel / 8 * record + column + channel % 8 * 2;
    if (at + 2 <= table.size() && test(Load<int16_t>(table, at))) return true;
  }
  return false;
}

class HazardRules {
 public:
  HazardRules(const Program& program, const TaskFields& task, FunctionRef<const Finding&> report)
      : program_(program), t_(task), report_(report) {}

  void AnyTask() const {
    for (const hw::Field* pointer : {&cna::kPointer, &core::kPointer, &dpu::kPointer,
                                     &rdma::kPointer, &ppu::kPointer, &ppu_rdma::kPointer}) {
      Forbid(t_.Enables(*kRegisters.Find(pointer->offset)->block) && t_[*pointer] % 2 == 1, 9,
             *pointer, "has bit 0 set");
    }
  }

  void Sizes() const {
    Forbid(t_.Whole(cna::kWidth) >> 29 != 0, 14, cna::kWidth, "is over 8192");
    Forbid(t_.Whole(core::kChannels) >> 13 != 0, 14, core::kChannels, "is over 8192");
    Forbid((t_.Whole(cna::kKernelWidth) & 0xe0e00000) != 0, 14, cna::kKernelWidth,
           "or the height is over 32");
    Forbid((t_.Whole(cna::kStrideY) & 0xc0) != 0, 14, cna::kStrideY, "is over 7");
    Forbid(direct() && (channels() >= 3072 || t_[cna::kWeightBytes] > 6 << 20), 13,
           cna::kWeightBytes, "covers too many channels");

    const auto overhang = [&](const hw::Field& kernel) {
      const int64_t span = (t_[kernel] - 1) * t_[cna::kDilationX] + 1;
      const int64_t inputs = (t_[cna::kWidth] - 1) * t_[cna::kUpsampleX] + 1;
      return std::max<int64_t>(
          (t_[core::kWidth] - 1) * t_[cna::kStrideX] + span - t_[cna::kPadLeft] - inputs, 0);
    };
    Forbid(overhang(cna::kKernelWidth) != t_[cna::kPadRight] &&
               overhang(cna::kKernelHeight) == t_[cna::kPadRight],
           22, cna::kKernelWidth, "is swapped with the height");
  }

  void Buffer() const {
    Need(20, cna::kBufferEnable, 1);
    // The second window has other values in all of these.
    if (t_[cna::kReuseMode] != *cna::kReuseMode.usual) return;
    const int64_t area = t_[cna::kFeatureGranules];
    if (area != 4096 && area != 5120 && area != 6144) {
      return Forbid(true, 11, cna::kFeatureGranules, "is not 4096, 5120 or 6144");
    }
    const int64_t row = t_[cna::kRowGranules];
    Forbid(row * t_[cna::kHeight] > area, 10, cna::kFetchedGranules, "overflows the feature area");
    const int64_t kept = t_[cna::kKeepRows] ? t_[cna::kHeight] - t_[cna::kFetchHeight] : 0;
    Need(kept > 0 ? 22 : 11, cna::kFetchGranule, (t_[cna::kFirstGranule] + kept * row) % area);

    const int64_t weight_area = (7168 - area) * 64;
    const char* const too_little = "leaves too little room for the weights";
    if (depthwise()) {
      // An int8 weight takes two bytes here, as an fp16 one does.
      const int64_t group_bytes = (floats() ? 16 : 32) * taps();
      Forbid(HeldGroups() * group_bytes > weight_area, 12, cna::kFeatureGranules, too_little);
    } else {
      const int64_t kernels = floats() ? 16 : 32;
      const int64_t slice = t_[cna::kKernelBytes] * kernels;
      for (int64_t i = 0; i * kernels < channels(); ++i) {
        Forbid(i * slice % 65536 + slice > weight_area, 12, cna::kFeatureGranules, too_little);
      }
    }
  }

  void Reuse(const TaskFields* before) const {
    if (!t_[cna::kContinuesReuse]) return;
    const auto place = [](const TaskFields& task, const hw::Field& field) {
      const BufferRef at = task.Target(field).value_or(BufferRef{-1, task[field]});
      return std::pair(at.buffer, at.offset);
    };
    if (before == nullptr || !before->Enables(cna::kBlock) ||
        place(t_, cna::kWeightAddress) != place(*before, cna::kWeightAddress)) {
      return Forbid(true, 20, cna::kContinuesReuse, "follows no task with the same weights");
    }
    if (!t_[cna::kKeepRows]) return;
    const auto [buffer, ours] = place(t_, cna::kFeatureAddress);
    const auto [earlier_buffer, theirs] = place(*before, cna::kFeatureAddress);
    const int64_t fetched = (*before)[cna::kFetchWidth] * (*before)[cna::kFetchHeight] * kAtomBytes;
    Forbid(buffer != earlier_buffer, 22, cna::kKeepRows, "keeps rows of another input");
    Forbid(ours >= theirs && ours < theirs + fetched, 22, cna::kFeatureAddress,
           "fetches again rows that the task before did");
  }

  void Cube() const {
    const int64_t width = t_[cna::kWidth];
    const int64_t row = DivideUp(width * HeldGroups(), 4);
    // A task that only repeats its input gives its row no room.
    if (t_[cna::kStrideY] > 0) {
      Need(floats() ? 29 : HeldGroups() != groups() ? 18 : 21, cna::kRowGranules, row);
      Need(33, cna::kRowAdvance, t_[cna::kRowGranules]);
    }
    if (direct()) {
      Need(18, cna::kKernelBytes, groups() * kAtomBytes * taps());
      Need(18, cna::kKernels, RoundUp(channels(), 2));
    }
  }

  void Strides() const {
    const int64_t pixels = t_[dpu::kWidth] * t_[dpu::kHeight];
    if (!packed() && groups() > 1) {
      Forbid(t_[cna::kGroupStride] < t_[cna::kWidth] * t_[cna::kHeight], 21, cna::kGroupStride,
             "is less than a plane");
    }
    if (t_[dpu::kOutputPrecision] != 0 && !HasVendorsHalfStage()) return;
    Forbid(t_[dpu::kGroupStride] < pixels, 21, dpu::kGroupStride, "is less than a plane");
    if (t_[cna::kStrideY] == 0 && channels() <= 32) return;
    Need(21, dpu::kPassJump, PassGroups() * t_[dpu::kGroupStride] - pixels);
  }

  void LastPass() const {
    const int64_t written = DivideUp(channels(), t_[dpu::kOutputPrecision] == 0 ? 16 : 8);
    Need(17, dpu::kLastPassGroups, (written - 1) % PassGroups() + 1);
    Need(17, dpu::kPassGroups, PassGroups());
  }

  void Image() const {
    const int64_t sides = t_[cna::kPadLeft] + t_[cna::kPadRight];
    Forbid(sides == 0, 23, cna::kPadLeft, "is 0, with a packed image");
    Forbid(t_[cna::kFetchChannels] == 1, 23, cna::kFetchChannels, "is 1, with a packed image");
    Forbid(channels() == 16 && t_[dpu::kLastPassGroups] == 2, 23, dpu::kLastPassGroups,
           "is 2, with a packed image and 16 outputs");
    const int64_t width = t_[core::kWidth];
    Forbid(
        t_[cna::kPadLeft] > 0 && (width * t_[cna::kStrideX] != t_[cna::kWidth] || width % 16 != 0),
        24, cna::kOutputWidth, "is no multiple of 16 that spans the packed row");
    // The vendor's files give the converter the zero point, and its runtime switches it on.
    if (t_[cna::kRuntimePatch] != 0) return;
    const auto pad = static_cast<int8_t>(t_[cna::kPadValue]);
    Forbid(sides > 0 && pad != 0 && pad != t_[cna::kConverterOffset0], 25, cna::kPadValue,
           "does not reach the padded columns of a packed image");
  }

  void Int8Stage() const {
    const int64_t fetch = t_[rdma::kBsFetch];
    const bool biases_only =
        fetch == 0x114 && t_[dpu::kBsOperands] == 0 && t_[dpu::kOwBits1916] == 2;
    if (!biases_only) {
      Need(20, rdma::kBsFetch, depthwise() ? 0x510 : 0x710);
      Need(17, dpu::kOwBits1916, 1);
      Gains();
    }
    LastPass();
    Need(17, dpu::kRgpCounter, depthwise() ? 0 : 8);
    Need(17, dpu::kOwSrc, 1);
    Need(17, dpu::kSizeE0, 4);
    Forbid(t_[dpu::kOutputMultiplier] == -0x8000, 15, dpu::kOutputMultiplier,
           "has carried into its sign");
    Forbid(t_.Whole(dpu::kByteEnable) != 0x0040ffff, 20, dpu::kByteEnable, "drops or moves bytes");
    Forbid(t_[rdma::kEwFetch] == 0x4000004c, 30, rdma::kEwFetch, "makes the next job stall");
    Forbid(t_.Whole(rdma::kDepthwise) == 0x000280a1, 30, rdma::kDepthwise,
           "is in a register whose value makes the next job stall");
  }

  void Gains() const {
    const auto word_at = t_.Target(rdma::kShiftWordAddress);
    Forbid(word_at && word_at->offset % 16 != 0, 16, rdma::kShiftWordAddress,
           "is no multiple of 16");
    Forbid(RecordBytes(t_) >= 48 &&
               AnyCoefficient(program_, t_, RecordBytes(t_) - 16, std::logical_not()),
           16, rdma::kCoefficientAddress, "points at a gain of 0");
    // Unequal shifts lose nothing if zero is at the bottom of the range. The vendor also makes
    // leaky slopes with them.
    const ByteView word = ConstantsAt(program_, t_, rdma::kShiftWordAddress);
    Forbid(word.size() >= 2 && std::abs((word[0] & 63) - (word[1] & 63)) >= 8 &&
               t_[dpu::kOutputOffset] != -128 && t_[rdma::kBnFetch] == 0,
           16, rdma::kShiftWordAddress, "points at shifts that floor the output");
  }

  // The vendor's runtime runs whole networks on this stage. H26, H27 and H29 were measured only
  // with parts of it, so it must be whole.
  void VendorsHalfStage() const {
    LastPass();
    Need(29, cna::kFloatEnable, 1);
    Need(29, dpu::kBsControl, 0x100092);
    Need(29, dpu::kRgpCounter, 0);
    Need(29, dpu::kNarrowToHalf, 1);
    Need(27, dpu::kProcessingPrecision, 2);
  }

  void WideStage() const {
    const bool whole_stage = t_.Whole(dpu::kOutputPrecision) == 0xa0000002 &&
                             t_[dpu::kBsControl] == 0x53 && t_.Whole(dpu::kOwSrc) == 0x00023333;
    // Other tables have not been measured with a wide output.
    if (t_[rdma::kBsFetch] != 0x710) return;
    Forbid(!whole_stage, 27, dpu::kOutputPrecision,
           "is wide on a partial stage: later jobs write nothing");
    if (whole_stage) {
      const int64_t pixels = t_[dpu::kWidth] * t_[dpu::kHeight];
      Need(28, dpu::kGroupStride, pixels);
      Need(28, dpu::kPassJump, 3 * pixels);
      if (!floats()) Need(28, dpu::kChannels, RoundUp(channels(), 32));
    }
    if (!floats()) {
      return Forbid(!whole_stage, 28, dpu::kOutputPrecision, "gets only some channels written");
    }
    Forbid(channels() > 32, 26, core::kChannels, "is over 32, in fp16");
    Need(29, cna::kFloatEnable, 1);
    Need(29, dpu::kRgpCounter, 0);
    if (!packed()) Need(29, cna::kFetchChannels, 16);
    if (whole_stage) return;
    Need(29, dpu::kBsControl, 0x100092);
    Need(29, dpu::kNarrowToHalf, 1);
  }

  void Convolution(const TaskFields* before) const {
    Sizes();
    Buffer();
    Reuse(before);
    Strides();
    if (!packed()) Cube();
    // The vendor's compiler gives an image with no side padding another kind, with other limits.
    if (t_[cna::kKind] == 6 && !floats()) Image();
    if (HasVendorsHalfStage()) {
      VendorsHalfStage();
    } else if (floats() || t_.Whole(dpu::kOutputPrecision) != 0 ||
               t_.Whole(dpu::kOwSrc) == 0x00023333) {
      WideStage();
    } else {
      Int8Stage();
    }
    Table();
  }

  void Table() const {
    Forbid(!t_[dpu::kLutBypass] && t_.Whole(dpu::kBnBypass) == 0x20 &&
               !t_.Target(rdma::kBnConstantsAddress),
           34, dpu::kBnMode, "sends every input to the table's middle");
  }

  void HalfProduct() const {
    Buffer();
    Forbid(t_.Whole(dpu::kOutputPrecision) != 0xa0000002 || t_[dpu::kBsControl] != 0x53 ||
               t_.Whole(dpu::kOwSrc) != 0x00023333,
           27, dpu::kOutputPrecision, "is wide on a partial stage: later jobs write nothing");
    const bool along_a_row = t_[cna::kInt4Weights] != 0;
    Need(21, dpu::kRowGap, along_a_row ? 0 : channels() / 4 - 1);
  }

  void Pool() const {
    for (const hw::Field* side : {&ppu::kKernelWidth, &ppu::kKernelHeight}) {
      Forbid(t_[*side] == 1, 32, *side, "is 1, which spoils later pools too");
    }
    const int64_t open = DivideUp(t_[ppu::kKernelHeight], t_[ppu::kStrideY]);
    Forbid(open > 1 && t_[ppu::kOutputWidth] > (open == 2  ? 64
                                                : open < 5 ? 32
                                                           : 29),
           32, ppu::kOutputWidth, "is too great for this window");
    Forbid(!t_[ppu::kMaximum] && t_[ppu::kExcludePadding] && t_.Whole(ppu::kPadLeft) != 0, 31,
           ppu::kExcludePadding, "at times divides by the wrong count");
  }

 private:
  void Forbid(bool fires, int hazard, const hw::Field& field, const char* why) const {
    if (fires) report_(Finding::Hazard(hazard, field, why));
  }

  void Need(int hazard, const hw::Field& field, int64_t value) const {
    if (t_[field] == value) return;
    report_(Finding::Hazard(hazard, field, fmt::format("is {}, not {}", t_[field], value)));
  }

  bool direct() const { return t_[cna::kKind] == 0; }
  bool depthwise() const { return t_[cna::kKind] == 1; }
  bool packed() const { return t_[cna::kPackedEnable] != 0; }
  bool floats() const { return t_[core::kOperandType] != 0; }
  bool HasVendorsHalfStage() const { return floats() && t_[rdma::kBsFetch] != 0x710; }
  // In fp16 a pass has half the channels, which take half the groups if they are written as int8.
  int64_t PassGroups() const {
    return (depthwise() ? 4 : 2) / (floats() && t_[dpu::kOutputPrecision] == 0 ? 2 : 1);
  }
  int64_t channels() const { return t_[core::kChannels]; }
  int64_t taps() const { return t_[cna::kKernelWidth] * t_[cna::kKernelHeight]; }
  int64_t groups() const { return DivideUp(t_[cna::kFetchChannels], floats() ? 8 : 16); }
  int64_t HeldGroups() const { return groups() + (groups() % 4 == 3); }

  const Program& program_;
  const TaskFields& t_;
  FunctionRef<const Finding&> report_;
};

// Whether the task takes its weights from the task before, though the buffer cannot have held them
// all. No board has tried this, so it is only inferred to go wrong.
bool ReusesStreamedWeights(const TaskFields& task) {
  // A window of the buffer has 7168 granules, and the weights get what the features leave of it.
  const int64_t features_end = task[cna::kFeatureGranules];
  return task.Enables(cna::kBlock) && task[cna::kContinuesReuse] != 0 &&
         task[cna::kWeightBytes] > (RoundUp(features_end, 7168) - features_end) * 64;
}

}  // namespace

bool Decoder::CheckRegisters(const TaskFields& task, FunctionRef<const Finding&> report) const {
  for (const uint64_t word : task.unknown_words()) {
    const auto command = hw::Command::FromWord(word);
    if (command.offset == 0x4040) {
      report(Finding::Hazard(7, dpu::kBsControl, "is written where the RK3588 has it"));
    } else if (command.target != kTargetWindowCopy) {
      report({Finding::Kind::kUnknown, 0, fmt::format("{:#018x} writes no known register", word)});
    }
  }
  if (task.blocks() == 0) report(Finding::Hazard(2, pc::kStart, "enables no block"));
  const hw::Block* reported = nullptr;
  for (const hw::Register& reg : kRegisters.all) {
    if (!task.Enables(*reg.block) || task.Has(reg.offset) || reg.block == reported) continue;
    reported = reg.block;
    const bool is_first = reg.offset == reg.block->base + 4;
    report(Finding::Hazard(is_first ? 2 : 8, *reg.fields[0],
                           is_first ? "is not written, though its block is enabled"
                                    : "is left to an earlier job's value"));
  }
  return reported == nullptr;
}

void Decoder::FindHazards(const Program& program, const TaskFields& task, const TaskFields* before,
                          FunctionRef<const Finding&> report) const {
  const HazardRules rules(program, task, report);
  rules.AnyTask();
  if (EndsResize(task)) return;
  if (IsHalfProduct(task)) {
    rules.HalfProduct();
  } else if (task.blocks() == kConvolutionBlocks) {
    rules.Convolution(before);
  } else if (task.blocks() == kPoolingBlocks) {
    rules.Pool();
  } else if (task.blocks() == kDpuBlocks) {
    rules.Table();
  }
  if (!ReusesStreamedWeights(task)) return;
  Finding finding =
      Finding::Hazard(20, cna::kContinuesReuse, "reuses more weights than the buffer holds");
  finding.kind = Finding::Kind::kSuspect;
  report(finding);
}

// A channel whose weights have a zero point sums every input, and so the padding channels too.
std::optional<uint8_t> Decoder::RequiredPadding(const Program& program,
                                                const TaskFields& task) const {
  const bool sums_inputs =
      task.Enables(cna::kBlock) && task[rdma::kBsFetch] == 0x710 &&
      AnyCoefficient(program, task, 32, [](int factor) { return factor != 0; });
  return sums_inputs ? std::optional<uint8_t>(task[cna::kPadValue]) : std::nullopt;
}

}  // namespace rocket::rk3576
