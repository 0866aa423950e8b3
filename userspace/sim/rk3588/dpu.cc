// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3588/dpu.h"

#include "userspace/sim/common/dealing.h"
#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3588/cna.h"
#include "userspace/sim/rk3588/numbers.h"
#include "userspace/sim/rk3588/stages.h"
#include "userspace/sim/rk3588/writer.h"

namespace rocket::sim::rk3588 {
namespace {

// Reads a cube's channels in rising order, and fetches each group as its first channel is wanted.
class CubeReader {
 public:
  CubeReader(int precision, std::function<Bytes(int group)> fetch)
      : precision_(precision), fetch_(std::move(fetch)) {}

  // A plane of one atom gives every pixel the same value.
  void Read(int channel, Values values) {
    const size_t lanes = LanesOf(precision_), lane = channel % lanes;
    if (lane == 0) plane_ = fetch_(channel / lanes);
    const size_t step = plane_.size() > 16 ? lanes : 0;
    WithReader(precision_, plane_, [&](auto read) {
      for (size_t i = 0; i < values.size(); ++i) values[i] = read(i * step + lane);
    });
  }

 private:
  int precision_;
  std::function<Bytes(int)> fetch_;
  Bytes plane_;
};

Bytes FetchMainInput(Task& task, int group) {
  const Registers& regs = task.regs;
  const int64_t width = 16 * regs[rdma::kWidth], height = regs[rdma::kHeight],
                gap = 16 * regs[rdma::kRowGap];
  const int64_t start = regs.Aligned(rdma::kSourceAddress) +
                        group * (height * (width + gap) - gap + regs.Aligned(rdma::kGroupGap));
  if (gap == 0) return Fetch(task.bus, "the input", start, width * height);
  Bytes plane;
  for (int y = 0; y < height; ++y) {
    const Bytes row = Fetch(task.bus, "the input", start + y * (width + gap), width);
    plane.insert(plane.end(), row.begin(), row.end());
  }
  return plane;
}

Bytes FetchOperand(Task& task, int group) {
  const Registers& regs = task.regs;
  const int64_t start = regs.Aligned(rdma::kEwAddress), stride = regs.Aligned(rdma::kEwGroupStride);
  const int64_t plane = 16 * regs[rdma::kWidth] * regs[rdma::kHeight];
  const auto fetch = [&](int64_t address, int64_t size) {
    return Fetch(task.bus, "the second operand", address, size);
  };
  if (!regs[rdma::kEwEachElement]) {
    regs.Expect({&rdma::kEwGroupStride}, 16);
    return fetch(start + int64_t{16} * group, 16);
  }
  if (regs[rdma::kPairing] == 0) {
    if (group > 0) regs.Expect({&rdma::kEwGroupGap}, stride - plane);
    return fetch(start + group * stride, plane);
  }
  // The main channel, which a convolution leaves idle, fetches the even groups.
  regs.Expect({&rdma::kGroupGap, &rdma::kEwGroupGap}, 2 * stride - plane);
  return fetch((group % 2 ? start : regs.Aligned(rdma::kSourceAddress)) + group / 2 * 2 * stride,
               plane);
}

Writer WriterOf(Task& task) {
  const Registers& regs = task.regs;
  regs.ExpectUsual({&dpu::kAtoms, &dpu::kUnaligned, &dpu::kDeals, &dpu::kReduction,
                    &dpu::kTransposes, &dpu::kTransposeMode});
  if (task.Enables(rdma::kBlock)) regs.ExpectUsual({&rdma::kEwBit1});
  regs.OneOf(dpu::kPointer, {0x0e, 0x30});
  regs.Expect({&dpu::kWriterWidth}, regs[dpu::kWidth]);
  regs.Expect({&dpu::kWriterHeight}, regs[dpu::kHeight]);
  regs.Expect({&dpu::kWriterChannels}, regs[dpu::kChannels]);
  regs.Expect({&dpu::kRowGapCopy}, regs[dpu::kRowGap]);
  regs.Expect({&dpu::kPassAtoms1, &dpu::kPassAtoms2}, regs[dpu::kPassAtoms]);
  return {task, static_cast<int>(regs[dpu::kWidth]), static_cast<int>(regs[dpu::kHeight]),
          std::max(BitsOf(regs[dpu::kOutputPrecision]) / 8, 1), regs[dpu::kRowGap]};
}

class Dpu {
 public:
  // The DPU takes `pass` channels at a time.
  Dpu(Task& task, int pass)
      : task_(task), regs_(task.regs), writer_(WriterOf(task)), channels_(regs_[dpu::kChannels]) {
    if (task.Enables(rdma::kBlock)) {
      regs_.OneOf(rdma::kPointer, {0x0e, 0x30});
      regs_.Expect({&rdma::kWidth}, writer_.width);
      regs_.Expect({&rdma::kHeight}, writer_.height);
      regs_.Expect({&rdma::kChannels}, channels_);
      regs_.ExpectUsual({&rdma::kRepeat});
    }
    if (channels_ % pass != 0) {
      task.effects.Damage(3, dpu::kChannels, "is no whole pass", Outcome::kUnwritten,
                          {.first_channel = channels_ / pass * pass});
      task.effects.Hang(3, dpu::kChannels, "is no whole pass");
    }
    const int atoms = std::max(pass / lanes_, 1), given = regs_[dpu::kPassAtoms];
    if (given != atoms) {
      task.effects.Damage(3, dpu::kPassAtoms, fmt::format("is not {}", atoms), Outcome::kUnwritten,
                          {.first_channel = std::min(given, atoms - 1) * lanes_});
    }
  }

  const ScaleStage& bs() const { return bs_; }

  // `source(channel, values)` gives the input, for each channel in rising order.
  template <typename Source>
  void Run(Source source) {
    const size_t pixels = size_t{1} * writer_.width * writer_.height;
    const int real = regs_[dpu::kRealChannels], atoms = regs_[dpu::kPassAtoms];
    const int groups = DivideUp(channels_, lanes_);
    CubeReader operands(ew_.operand_precision(),
                        [&](int group) { return FetchOperand(task_, group); });
    std::vector<double> values(pixels), operand(ew_.has_operand() ? pixels : 0);
    Bytes plane(16 * pixels);
    const uint32_t filler = regs_[dpu::kFiller];
    for (int group = 0; group < groups; ++group) {
      for (int lane = 0; lane < lanes_; ++lane) {
        const int channel = group * lanes_ + lane, size = writer_.element_bytes;
        source(channel, values);
        if (ew_.has_operand()) operands.Read(channel, operand);
        const ByteSpan bytes = ByteSpan(plane).subspan(size_t{1} * lane * size);
        if (channel >= real) {
          for (size_t i = 0; i < pixels; ++i) std::memcpy(&bytes[16 * i], &filler, size);
          continue;
        }
        bs_.Apply(channel, values);
        bn_.Apply(channel, values);
        ew_.Apply(values, operand);
        table_.Apply(values);
        output_.Apply(values, bytes);
      }
      writer_.Write(group,
                    regs_.Aligned(dpu::kOutputAddress) +
                        group / atoms * regs_.Aligned(dpu::kPassStride) +
                        group % atoms * regs_.Aligned(dpu::kGroupStride),
                    plane);
    }
  }

 private:
  Task& task_;
  const Registers& regs_;
  Writer writer_;
  int channels_;
  int lanes_ = LanesOf(regs_[dpu::kOutputPrecision]);
  ScaleStage bs_ = ScaleStage::Bs(task_, channels_), bn_ = ScaleStage::Bn(task_, channels_);
  ElementwiseStage ew_{task_};
  TableStage table_{task_};
  OutputStage output_{task_, IsReal(regs_[dpu::kWorkingPrecision]) && !table_.used(),
                      ew_.divides()};
};

void CheckOperandFetch(Task& task, const Cna& cna) {
  const Registers& regs = task.regs;
  if (!task.Enables(rdma::kBlock)) return;
  regs.Expect({&rdma::kStandalone, &rdma::kRowGap}, 0);
  regs.Expect({&rdma::kKind}, regs[dpu::kKind]);
  const bool paired = regs.OneOf(rdma::kPairing, {0, kPairedFetch}) != 0;
  if (!paired && !regs[rdma::kSourceOff])
    Stall("K1: DPU_RDMA waits for a main input that nothing takes");
  if (!paired) {
    StallUnless(regs[rdma::kEwOff] || !regs[rdma::kEwEachElement], rdma::kPairing,
                "is 0, with an operand for each element of a convolution, which is not modelled");
    return;
  }
  StallUnless(!cna.depthwise(), rdma::kPairing, "is not modelled after a depthwise convolution");
  regs.Expect({&rdma::kSourceOff, &rdma::kEwOff}, 0);
  regs.Expect({&rdma::kInputPrecision, &rdma::kWorkingPrecision}, cna.precision());
}

void ExpectIdleStages(const Registers& regs) {
  regs.ExpectUsual({&dpu::kBsControl, &dpu::kBnControl, &dpu::kEwBypass, &rdma::kEwOff,
                    &rdma::kBsFetch, &rdma::kBnFetch, &dpu::kOutputOffset, &dpu::kOutputMultiplier,
                    &dpu::kOutputShift});
}

// Returns every atom of the input of a task that only moves them, group by group.
Bytes FetchAll(Task& task, int precision) {
  const Registers& regs = task.regs;
  ExpectIdleStages(regs);
  regs.Expect({&dpu::kInputPrecision, &dpu::kWorkingPrecision, &dpu::kOutputPrecision,
               &rdma::kWorkingPrecision},
              precision);
  regs.Expect({&dpu::kChannels}, regs[rdma::kChannels]);
  StallUnless(regs[dpu::kWidth] * regs[dpu::kHeight] == regs[rdma::kWidth] * regs[rdma::kHeight],
              dpu::kWidth, "and the height do not span the input");
  Bytes atoms;
  for (int group = 0; group < DivideUp(regs[rdma::kChannels], LanesOf(precision)); ++group) {
    const Bytes plane = FetchMainInput(task, group);
    atoms.insert(atoms.end(), plane.begin(), plane.end());
  }
  return atoms;
}

void DealAtoms(Task& task) {
  const Registers& regs = task.regs;
  const int precision = regs.OneOf(rdma::kInputPrecision, {kInt8, kInt16, kFp16});
  regs.Expect({&dpu::kRealChannels}, regs[dpu::kChannels]);
  regs.Expect({&dpu::kPassAtoms1, &dpu::kPassAtoms2}, regs[dpu::kPassAtoms]);
  regs.Expect({&dpu::kRowGapCopy}, regs[dpu::kRowGap]);
  Bytes atoms = FetchAll(task, precision);
  if (regs[dpu::kTransposes])
    TransposeBlocks(atoms, regs[dpu::kTransposeMode] & kInHalfwords ? 2 : 1);
  Deal(task.bus, regs.Aligned(dpu::kOutputAddress), atoms,
       {regs[dpu::kPassAtoms], regs.Aligned(dpu::kGroupStride) / 16, regs[dpu::kWriterWidth],
        regs[dpu::kWriterHeight], regs[dpu::kRowGap], regs.Aligned(dpu::kPassStride) / 16});
}

// Each pixel's greatest channel is written, with no gaps between the pixels.
void TakeMaxima(Task& task) {
  const Registers& regs = task.regs;
  const size_t pixels = regs[dpu::kWidth] * regs[dpu::kHeight], real = regs[dpu::kRealChannels];
  regs.Expect({&dpu::kReduction}, 7);
  regs.Expect({&dpu::kUnaligned, &rdma::kEwBit1}, 1);
  regs.Expect({&dpu::kAtoms}, DivideUp(pixels, 8));
  const Bytes atoms = FetchAll(task, regs.OneOf(rdma::kInputPrecision, {kFp16}));
  Bytes maxima(2 * pixels), channels(atoms.size() / pixels);
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    for (size_t c = 0; c < channels.size() / 2; ++c) {
      Store<uint16_t>(channels, 2 * c,
                      c < real ? Load<uint16_t>(atoms, 16 * (c / 8 * pixels + pixel) + c % 8 * 2)
                               : regs[dpu::kFiller]);
    }
    Store(maxima, 2 * pixel, GreatestHalf(channels));
  }
  WriteOutput(task.bus, regs.Aligned(dpu::kOutputAddress), maxima);
}

// Each atom is written `factor` times in a row, and each row as often.
void Enlarge(Task& task) {
  const Registers& regs = task.regs;
  Writer writer = WriterOf(task);
  const int factor = regs.OneOf(dpu::kPassAtoms, {2, 4, 8});
  regs.Expect({&rdma::kRepeat}, 0x1000 + 0x249 * (factor - 1));
  regs.Expect({&dpu::kWidth}, factor * regs[rdma::kWidth]);
  regs.Expect({&rdma::kHeight}, writer.height);
  regs.Expect({&dpu::kChannels, &dpu::kRealChannels}, 16);
  regs.Expect({&rdma::kChannels}, 8);
  regs.Expect({&dpu::kInputPrecision, &rdma::kInputPrecision}, kInt16);
  regs.ExpectUsual({&dpu::kWorkingPrecision, &dpu::kOutputPrecision, &rdma::kWorkingPrecision});
  ExpectIdleStages(regs);
  const Bytes input = FetchMainInput(task, 0);
  for (int copy = 0; copy < factor; ++copy) {
    Bytes plane(input.size() * factor);
    for (size_t atom = 0; atom < plane.size() / 16; ++atom)
      std::copy_n(&input[atom / factor * 16], 16, &plane[atom * 16]);
    writer.Write(0, regs.Aligned(dpu::kOutputAddress) + copy * regs.Aligned(dpu::kGroupStride),
                 plane);
  }
}

}  // namespace

void RunConvolution(Task& task) {
  const Registers& regs = task.regs;
  const Cna cna(task);
  regs.Expect({&dpu::kInputFromMemory, &dpu::kMerges}, 0);
  regs.Expect({&dpu::kKind}, cna.depthwise() ? kDepthwiseKind : 0);
  regs.Expect({&dpu::kWidth}, cna.width());
  regs.Expect({&dpu::kHeight}, cna.height());
  regs.Expect({&dpu::kChannels}, regs[core::kChannels]);
  regs.Expect({&dpu::kInputPrecision, &dpu::kWorkingPrecision},
              cna.precision() == kTf32 ? kFp32 : cna.precision());
  CheckOperandFetch(task, cna);
  Dpu dpu(task, cna.pass_channels());

  const bool offsets = !regs[dpu::kNoWeightOffset] && !IsReal(cna.precision());
  const bool from_memory = offsets && regs[dpu::kWeightOffsetFromMemory];
  StallUnless(dpu.bs().Fetches(kWeightOffsets) == from_memory, rdma::kBsFetch,
              "does not fetch what the stage takes");
  if (offsets && regs[dpu::kOutputPrecision] == kInt32)
    task.effects.Damage(16, dpu::kNoWeightOffset, "is 0, with an output in int32", Outcome::kWrong);

  const Sums sums = cna.Run();
  dpu.Run([&](int channel, Values values) {
    if (channel >= sums.stride) return void(std::ranges::fill(values, 0));
    const size_t stride = sums.stride;
    if (IsReal(cna.precision())) {
      for (size_t i = 0; i < values.size(); ++i) values[i] = sums.reals[i * stride + channel];
      return;
    }
    const double offset = from_memory ? dpu.bs().Coefficient(kWeightOffsets, channel)
                          : offsets   ? regs[dpu::kWeightOffset]
                                      : 0;
    const bool each = cna.depthwise();
    for (size_t i = 0; i < values.size(); ++i) {
      const size_t at = i * stride + channel;
      values[i] = sums.integers[at] + offset * sums.inputs[each ? at : i];
    }
  });
}

void RunDpuAlone(Task& task) {
  const Registers& regs = task.regs;
  regs.Expect({&dpu::kInputFromMemory, &rdma::kStandalone, &dpu::kNoWeightOffset}, 1);
  regs.Expect({&dpu::kKind, &rdma::kKind, &rdma::kSourceOff}, 0);
  if (regs[rdma::kPairing] % 2 == 1 && !regs[dpu::kMerges])
    Stall("K15: the DPU alone has a paired fetch");
  const bool merges = regs[dpu::kMerges];
  regs.Expect({&rdma::kPairing}, merges ? kMergingFetch : 0);
  if (regs[rdma::kRepeat] != 0) return Enlarge(task);
  if (regs[dpu::kReduction] != 0) return TakeMaxima(task);
  if (regs[dpu::kDeals] || regs[dpu::kTransposes] || regs[dpu::kTransposeMode] != 0)
    return DealAtoms(task);

  const int precision = regs.OneOf(rdma::kInputPrecision, {kInt8, kInt16, kFp16, kBf16, kFp32});
  regs.Expect({&rdma::kWorkingPrecision}, precision);
  StallUnless(IsReal(precision) == IsReal(regs[dpu::kWorkingPrecision]), dpu::kWorkingPrecision,
              "is not of the input's kind");
  const bool divides = !regs[dpu::kEwBypass] && regs[dpu::kEwOperation] == kQuotient;
  regs.Expect({&rdma::kWidens}, IsReal(precision) && !divides);
  StallUnless(merges ? 2 * BitsOf(regs[dpu::kOutputPrecision]) == BitsOf(precision)
                     : BitsOf(regs[dpu::kOutputPrecision]) >= BitsOf(precision),
              dpu::kMerges, "must be set just if the output is half as wide as the input");
  // To merge, the two channels of DPU_RDMA fetch the groups in turn.
  CubeReader input(precision, [&](int group) {
    if (!merges || group % 2 == 0) return FetchMainInput(task, merges ? group / 2 : group);
    const int64_t plane = 16 * regs[rdma::kWidth] * regs[rdma::kHeight];
    return Fetch(
        task.bus, "the input",
        regs.Aligned(rdma::kEwAddress) + group / 2 * (plane + regs.Aligned(rdma::kEwGroupGap)),
        plane);
  });
  Dpu(task, LanesOf(precision) << merges).Run([&](int channel, Values values) {
    input.Read(channel, values);
  });
}

}  // namespace rocket::sim::rk3588
