// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/reshaping.h"

#include "userspace/sim/common/dealing.h"
#include "userspace/sim/common/half_array.h"
#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/moves.h"
#include "userspace/sim/rk3576/writer.h"

namespace rocket::sim::rk3576 {
namespace {

constexpr int kTakesMaximum = 0x25;

int64_t Signed(int64_t jump) { return static_cast<int32_t>(jump); }

// Returns every atom of the input, group by group. Each task of this kind has one precision.
Bytes FetchAll(Task& task, int precision) {
  TaskRegisters& regs = task.regs;
  const MainInput input(task);
  regs.Expect(dpu::kWidth, regs.Get(rdma::kWidth));
  regs.Expect(dpu::kHeight, regs.Get(rdma::kHeight));
  regs.Expect(dpu::kChannels, regs.Get(rdma::kChannels));
  ExpectIdleStages(regs, precision);
  Bytes atoms;
  for (int group = 0; group < DivideUp(regs.Get(rdma::kChannels), precision == 0 ? 16 : 8);
       ++group) {
    const Bytes plane = input.Plane(group);
    atoms.insert(atoms.end(), plane.begin(), plane.end());
  }
  return atoms;
}

// Writes one run of bytes, whose size the task states twice.
void WriteRun(Task& task, uint32_t blocks, ByteView bytes) {
  TaskRegisters& regs = task.regs;
  regs.Expect({&dpu::kGroupStride, &dpu::kPackedAtoms}, DivideUp(bytes.size(), 16));
  regs.ExpectRegister(dpu::kOwSrc, 0x120000);
  const int64_t address = regs.GetAddress(dpu::kOutputAddress);
  regs.ExpectTheRestUsual(blocks);
  WriteOutput(task.bus, address, bytes);
}

// Cuts `bytes` into runs, and fills each up to whole atoms.
Bytes Spread(TaskRegisters& regs, ByteView bytes) {
  const size_t runs = regs.Get(dpu::kRuns), size = regs.Peek(dpu::kDataByteShift);
  regs.IgnoreRegister(dpu::kDataByteShift);
  ExpectThat(size > 0 && DivideUp(runs * size, 16) == DivideUp(bytes.size(), 16) &&
                 runs * size <= bytes.size(),
             dpu::kRuns, "does not span the input");
  Bytes spread(runs * RoundUp(size, 16), regs.Get(dpu::kFiller));
  for (size_t run = 0; run < runs; ++run)
    std::copy_n(&bytes[run * size], size, &spread[run * RoundUp(size, 16)]);
  return spread;
}

// Returns the greatest value of each atom.
Bytes Maxima(TaskRegisters& regs, ByteView atoms) {
  regs.Expect(dpu::kReduction, kTakesMaximum);
  regs.Expect({&dpu::kChannels}, 8);
  regs.Expect(dpu::kTiesAway, 1);
  regs.Expect(dpu::kEnableByteShift, regs.Get(dpu::kRuns) > 0 ? 8 : 0);
  Bytes maxima(atoms.size() / 8);
  for (size_t i = 0; i < maxima.size(); i += 2)
    Store(maxima, i, GreatestHalf(atoms.subspan(8 * i, 16)));
  return maxima;
}

void Pack(Task& task) {
  TaskRegisters& regs = task.regs;
  const bool reduces = regs.Get(dpu::kReduction) != 0, spreads = regs.Get(dpu::kRuns) != 0;
  regs.Expect(dpu::kUnknown40c0, reduces || spreads ? 0x04440100 : 0x04440000);
  regs.Expect({&dpu::kNarrowToHalf, &rdma::kModeBit3}, !reduces);
  regs.Expect(dpu::kPacks, 1);
  regs.Expect(dpu::kWriterMode, 0xf00);
  regs.Expect(dpu::kPassJump, 0);
  const Bytes atoms = FetchAll(task, reduces ? 2 : 0);
  if (reduces) {
    regs.Expect(dpu::kWriterChannels, 8);
    regs.Expect(dpu::kWriterWidth, regs.Get(dpu::kWidth));
    regs.Expect(dpu::kWriterHeight, regs.Get(dpu::kHeight));
    regs.Ignore(dpu::kFiller);
    return WriteRun(task, kDpuBlocks, Maxima(regs, atoms));
  }
  regs.Expect({&dpu::kWriterChannels, &dpu::kWriterWidth, &dpu::kWriterHeight}, 1);
  if (spreads) return WriteRun(task, kDpuBlocks, Spread(regs, atoms));
  // Packing drops the end of each group's last atom, and closes the gaps.
  const size_t last = regs.Get(dpu::kLastAtomBytes),
               plane = 16 * regs.Get(dpu::kWidth) * regs.Get(dpu::kHeight);
  ExpectThat(last > 0, dpu::kLastAtomBytes, "is 0, whose meaning is unknown");
  regs.ExpectRegister(dpu::kDataByteShift, 0x10);
  Bytes packed;
  for (auto group = atoms.begin(); group != atoms.end(); group += plane)
    packed.insert(packed.end(), group, group + plane - 16 + last);
  WriteRun(task, kDpuBlocks, packed);
}

void DealAtoms(Task& task, bool transposes) {
  TaskRegisters& regs = task.regs;
  const int precision = regs.GetOneOf(rdma::kInputPrecision, {0, 1});
  const int64_t planes = transposes ? (precision == 0 ? 16 : 8) : regs.Get(dpu::kPassGroups);
  regs.ExpectRegister(dpu::kOwSrc, (transposes ? 0x220000 : 0x320000) + 0x1111 * (planes - 1));
  regs.ExpectRegister(dpu::kDataByteShift, 0x10);
  regs.Expect(dpu::kUnknown40c0, 0x04440000);
  regs.Expect({&dpu::kNarrowToHalf, &rdma::kModeBit3}, 1);
  for (const hw::Field* field : {&dpu::kWriterMode, &dpu::kWriterChannels, &dpu::kPackedAtoms})
    regs.Ignore(*field);
  Bytes atoms = FetchAll(task, precision);
  if (transposes) TransposeBlocks(atoms, precision + 1);
  const int64_t width = regs.Get(dpu::kWriterWidth), height = regs.Get(dpu::kWriterHeight),
                gap = regs.Get(dpu::kRowGap);
  const Dealing dealing{planes, regs.Get(dpu::kGroupStride),
                        width,  height,
                        gap,    height * (width + gap) - gap + Signed(regs.Get(dpu::kPassJump))};
  const int64_t address = regs.GetAddress(dpu::kOutputAddress);
  regs.ExpectTheRestUsual(kDpuBlocks);
  Deal(task.bus, address, atoms, dealing);
}

}  // namespace

MainInput::MainInput(Task& task)
    : bus_(task.bus),
      address_(task.regs.GetAddress(rdma::kSourceAddress)),
      width_(task.regs.Get(rdma::kWidth)),
      height_(task.regs.Get(rdma::kHeight)),
      row_gap_(task.regs.Get(rdma::kRowGap)),
      group_stride_(height_ * (width_ + row_gap_) - row_gap_ +
                    Signed(task.regs.Get(rdma::kPassJump))) {}

Bytes MainInput::Plane(int group) const {
  const int64_t start = address_ + 16 * group * group_stride_;
  if (row_gap_ == 0) return Fetch(bus_, "an operand", start, 16 * width_ * height_);
  Bytes plane;
  for (int64_t y = 0; y < height_; ++y) {
    const Bytes row = Fetch(bus_, "an operand", start + 16 * y * (width_ + row_gap_), 16 * width_);
    plane.insert(plane.end(), row.begin(), row.end());
  }
  return plane;
}

bool IsReshaping(const TaskRegisters& regs) {
  return dpu::kMove.Decode(regs.Peek(dpu::kMove)) != 0;
}

void RunReshaping(Task& task) {
  TaskRegisters& regs = task.regs;
  regs.Expect({&dpu::kInputFromMemory, &rdma::kStandalone}, 1);
  regs.Expect(
      {&dpu::kDepthwise, &dpu::kModeBit30, &rdma::kDepthwise, &rdma::kSourceOff, &rdma::kModeBit30},
      0);
  const int64_t move = regs.Get(dpu::kMove);
  move == kPacking ? Pack(task) : DealAtoms(task, move == kTransposing);
}

bool IsBareConvolution(const TaskRegisters& regs, uint32_t blocks) {
  return blocks == kMatmulBlocks &&
         dpu::kOutputPrecision.Decode(regs.Peek(dpu::kOutputPrecision)) == 2;
}

void RunBareConvolution(Task& task) {
  TaskRegisters& regs = task.regs;
  const Cna cna(task);
  const StreamShape& shape = cna.shape();
  regs.Expect(core::kOperandType, 2);
  regs.Expect({&core::kDepthwise, &dpu::kDepthwise, &dpu::kOutputOffset, &dpu::kOutputShift}, 0);
  regs.ExpectRegister(dpu::kOutputPrecision, 0x40000002);
  regs.Expect(dpu::kBsControl, 0x53);
  regs.Expect({&dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Expect({&dpu::kOutputMultiplier, &dpu::kNarrowToHalf}, 1);
  const Bytes planes = Narrowed(cna.Run().reals);
  const size_t pixels = size_t{1} * shape.width * shape.height;
  if (!IsReshaping(regs)) {
    const Writer writer = Writer::OfConvolution(task, shape);
    writer.ExpectPasses(2, true);
    regs.ExpectTheRestUsual(kMatmulBlocks);
    for (int group = 0; group < writer.groups(); ++group)
      writer.WriteGroup(group, ByteView(planes).subspan(16 * pixels * group, 16 * pixels));
    return;
  }
  // The DPU takes each pixel's two atoms for two pixels.
  regs.Expect(core::kChannels, 16);
  regs.Expect({&core::kHeight, &dpu::kHeight, &dpu::kWriterWidth, &dpu::kWriterChannels}, 1);
  regs.Expect(dpu::kWidth, 2 * pixels);
  regs.Expect({&dpu::kWriterHeight, &dpu::kPassJump}, pixels);
  regs.Expect(dpu::kWriterMode, 0xf10);
  Bytes atoms(32 * pixels);
  for (size_t i = 0; i < 2 * pixels; ++i)
    std::copy_n(&planes[16 * (i % 2 * pixels + i / 2)], 16, &atoms[16 * i]);
  WriteRun(task, kMatmulBlocks, Spread(regs, Maxima(regs, atoms)));
}

}  // namespace rocket::sim::rk3576
