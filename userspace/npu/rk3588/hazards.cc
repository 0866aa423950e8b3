// SPDX-License-Identifier: MIT
// The register values with which an RK3588 is reported to hang or to give wrong data.
// docs/rk3588.md lists them by number.
#include <bit>

#include "userspace/npu/rk3588/decoder.h"

namespace rocket::rk3588 {
namespace {

class HazardRules {
 public:
  HazardRules(const TaskFields& task, FunctionRef<const Finding&> report)
      : t_(task), report_(report) {}

  void Convolution() const {
    const int64_t lanes = LanesIn(t_, cna::kInputPrecision),
                  groups = DivideUp(t_[cna::kChannels], lanes);
    const int64_t width = t_[cna::kWidth], height = t_[cna::kHeight];
    const bool packed = t_[cna::kPackedEnable], int8 = t_[cna::kInputPrecision] == kInt8;
    const int64_t row =
        packed ? RoundUp(width, lanes) / 4 : DivideUp(width * (groups + (groups % 4 == 3)), 4);
    Forbid(height > kChip.limits.rows, 14, cna::kHeight, "is over 1022");
    Forbid(!packed && t_[cna::kStrideY] > 0 && t_[cna::kRowGranules] < row, 4, cna::kRowGranules,
           "is less than a row takes");
    Forbid(row * height > t_[cna::kFeatureBanks] * kBankGranules, 4, cna::kFeatureBanks,
           "leaves no room for the last rows");
    Need(9, cna::kFcBanks, 0);
    if (const int64_t banks = t_[cna::kWeightBanks];
        t_[cna::kWeightBytes] > banks * kChip.buffer.bank_bytes) {
      const int64_t pass = DivideUp(32 * t_[cna::kKernelBytes], kChip.buffer.bank_bytes);
      Forbid(t_[core::kDepthwise] || banks < std::max<int64_t>(pass, 2) + int8, 9,
             cna::kWeightBanks, "is too few for the weights");
    }
    Forbid(groups > 1 && !t_[cna::kSingleRows] &&
               t_[cna::kLineStride] + t_[cna::kSurfaceStride] < width * height,
           6, cna::kSurfaceStride, "makes the groups overlap");
    const int64_t pad = t_[cna::kPadValue];
    const bool pads = t_[cna::kPadTop] + t_[cna::kPadLeft] > 0 ||
                      (t_[core::kWidth] - 1) * t_[cna::kStrideX] + t_[cna::kKernelWidth] > width;
    Forbid(int8 && t_[core::kDepthwise] && pads && ((pad ^ pad >> 8) & 255) != 0, 5, cna::kPadValue,
           "does not hold its byte twice");
    Forbid(!t_[dpu::kNoWeightOffset] && t_[dpu::kOutputPrecision] == kInt32, 16,
           dpu::kNoWeightOffset, "is 0, with an output in int32");
    Forbid(t_.Enables(rdma::kBlock) && !t_[rdma::kSourceOff] && t_[rdma::kPairing] == 0, 1,
           rdma::kSourceOff, "is 0, with no paired fetch");
  }

  void Dpu() const {
    const bool moves = Resizes(t_) || Deals(t_) || t_[dpu::kReduction] != 0 || t_[dpu::kMerges];
    if (!moves) {
      Forbid(t_[dpu::kChannels] % PassChannels(t_) != 0, 3, dpu::kChannels, "is no whole pass");
      Need(3, dpu::kPassAtoms, std::max(PassChannels(t_) / LanesIn(t_, dpu::kOutputPrecision), 1));
    }
    Forbid(t_[dpu::kOutputMultiplier] == INT16_MIN, 13, dpu::kOutputMultiplier,
           "has carried into its sign");
    Forbid(t_[dpu::kBsShift] > 0 && t_[dpu::kBsNegativeShift] == 0, 13, dpu::kBsNegativeShift,
           "is left 0");
    Forbid(t_[dpu::kBnShift] > 0 && t_[dpu::kBnNegativeShift] == 0, 13, dpu::kBnNegativeShift,
           "is left 0");
    Forbid(UsesTable(t_) && t_[dpu::kWidth] > 8176, 14, dpu::kWidth, "is over 8176, with a table");
    if (!t_.Enables(rdma::kBlock)) return;
    Forbid(t_[rdma::kStandalone] && t_[rdma::kPairing] % 2 == 1 && !t_[dpu::kMerges], 15,
           rdma::kPairing, "pairs the fetch of the DPU alone");
    Forbid(HasSecondOperand(t_) && t_[dpu::kEwMultiplies] && t_[rdma::kEwOperandSize] > 1 &&
               !t_[dpu::kEwNoConverter],
           15, dpu::kEwNoConverter, "is 0 in a float multiply");
    Forbid((t_[rdma::kBnFetch] & kWeightOffsets) != 0, 15, rdma::kBnFetch,
           "fetches weight offsets");
  }

  void Pool() const {
    const int64_t rows = t_[ppu::kKernelHeight];
    const int widest = 128 / std::bit_ceil<unsigned>(DivideUp(rows, t_[ppu::kStrideY]));
    Forbid(t_[ppu::kOutputWidth] > (rows == 1   ? 256
                                    : rows == 2 ? widest
                                                : std::min(widest, 64)),
           10, ppu::kOutputWidth, "is too great for this window");
  }

 private:
  void Forbid(bool fires, int hazard, const hw::Field& field, const char* why) const {
    if (fires) report_(Finding::Hazard(hazard, field, why, 'K'));
  }

  void Need(int hazard, const hw::Field& field, int64_t value) const {
    if (t_[field] == value) return;
    report_(Finding::Hazard(hazard, field, fmt::format("is {}, not {}", t_[field], value), 'K'));
  }

  const TaskFields& t_;
  FunctionRef<const Finding&> report_;
};

}  // namespace

bool Decoder::CheckRegisters(const TaskFields& task, FunctionRef<const Finding&> report) const {
  const auto unknown = [&](const std::string& message) {
    report({Finding::Kind::kUnknown, 0, message});
  };
  for (const uint64_t word : task.unknown_words()) {
    const uint16_t offset = hw::Command::FromWord(word).offset;
    const bool pointer = offset == kCnaPointer || offset == kCorePointer;
    unknown(fmt::format("{:#018x} writes {}", word,
                        pointer ? "the core's number (K2)" : "no known register"));
  }
  if (task.blocks() == 0) unknown("it enables no block");
  for (const hw::Register& reg : kRegisters.all) {
    if (!task.Enables(*reg.block) || task.Has(reg.offset)) continue;
    unknown(fmt::format("{} ({:#06x}) is left to an earlier job's value", reg.name, reg.offset));
    return false;
  }
  return true;
}

void Decoder::FindHazards(const Program& /*program*/, const TaskFields& task,
                          const TaskFields* /*before*/, FunctionRef<const Finding&> report) const {
  const HazardRules rules(task, report);
  if (task.Enables(cna::kBlock)) rules.Convolution();
  if (task.Enables(dpu::kBlock)) rules.Dpu();
  if (task.Enables(ppu::kBlock)) rules.Pool();
}

// A direct task whose weights have a zero point sums every input, and so the padding channels too.
std::optional<uint8_t> Decoder::RequiredPadding(const Program& program,
                                                const TaskFields& task) const {
  if (!task.Enables(cna::kBlock) || task[core::kDepthwise] || task[dpu::kNoWeightOffset])
    return std::nullopt;
  bool sums_inputs = task[dpu::kWeightOffset] != 0;
  if (task[dpu::kWeightOffsetFromMemory]) {
    const ByteView table = ConstantsAt(program, task, rdma::kBsAddress);
    const size_t end = std::min<size_t>(table.size(), 8 * task[dpu::kChannels]);
    for (size_t at = 0; at < end; ++at) sums_inputs |= at % 64 / 16 == 2 && table[at] != 0;
  }
  return sums_inputs ? std::optional<uint8_t>(task[cna::kPadValue]) : std::nullopt;
}

}  // namespace rocket::rk3588
