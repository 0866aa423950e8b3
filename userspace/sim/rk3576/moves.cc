// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/moves.h"

#include <algorithm>

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/writer.h"

namespace rocket::sim::rk3576 {

void ExpectIdleStages(TaskRegisters& regs, int precision) {
  regs.ExpectRegister(dpu::kOutputPrecision, dpu::kOutputPrecision.Encode(precision) | precision);
  if (precision != 0) regs.Expect({&rdma::kInputPrecision, &rdma::kProcessingPrecision}, precision);
  regs.Expect(dpu::kBsControl, 0x53);
  regs.Expect({&dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Expect({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch}, 0);
  regs.Expect({&dpu::kOutputMultiplier, &rdma::kEwFetch}, 1);
  regs.Ignore(rdma::kCoefficientAddress);
  regs.Ignore(rdma::kShiftWordAddress);
}

bool IsResize(const TaskRegisters& regs) { return regs.Peek(rdma::kRepeat) != 0; }

// The atom is fetched as four channels of 32 bits. The writer takes a row's copies for the groups
// of one pass.
void RunResize(Task& task) {
  TaskRegisters& regs = task.regs;
  Writer writer = Writer::OfDpu(task);
  const int factor = regs.GetOneOf(rdma::kRepeat, {0x1249, 0x16db, 0x1fff}) % 8 + 1;
  const int64_t width = regs.Get(rdma::kWidth), height = regs.Get(rdma::kHeight);
  const int64_t row = factor * width, gap = (factor - 1) * row;
  ExpectIdleStages(regs);
  regs.ExpectRegister(dpu::kInputFromMemory, 5);
  regs.ExpectRegister(rdma::kStandalone, 0x20009);
  regs.ExpectRegister(dpu::kOwSrc, 0x20000 + 0x111 * (factor - 1));
  regs.Expect(dpu::kWriterMode, (16 / factor - 1) << 8);
  regs.Expect(rdma::kChannels, 4);
  regs.Expect({&dpu::kChannels, &dpu::kWriterChannels}, 16);
  regs.Expect({&dpu::kWidth, &dpu::kWriterWidth, &dpu::kGroupStride}, row);
  regs.Expect({&dpu::kHeight, &dpu::kWriterHeight}, height);
  regs.Expect(dpu::kRowGap, gap * 0x10001);
  regs.Expect(dpu::kPassJump, RoundUp(gap, 4));
  regs.Ignore(rdma::kPassJump);
  const int64_t address = regs.GetAddress(rdma::kSourceAddress);
  regs.ExpectTheRestUsual(kDpuBlocks);

  const Bytes input = Fetch(task.bus, "an operand", address, width * height * 16);
  writer.height *= factor;
  Bytes plane(row * writer.height * 16);
  for (int64_t y = 0; y < writer.height; ++y) {
    for (int64_t x = 0; x < row; ++x)
      std::memcpy(&plane[(y * row + x) * 16], &input[(y / factor * width + x / factor) * 16], 16);
  }
  if (task.Assumes("resize-state", "harms")) task.retained.clearings_due = 2;
  writer.WriteGroup(0, plane);
}

bool IsClearing(const TaskRegisters& regs) {
  return (regs.Peek(cna::kReuseMode) & Cna::kReusesFeatures) != 0;
}

void RunClearing(Task& task, const Cna& cna) {
  TaskRegisters& regs = task.regs;
  const Writer writer = Writer::OfConvolution(task, cna.shape());
  regs.Expect({&cna::kKind, &core::kOperandType, &dpu::kOutputPrecision, &dpu::kBsOperands,
               &dpu::kOutputOffset, &rdma::kDepthwise},
              0);
  regs.Expect({&cna::kContinuesReuse, &cna::kOutputPixels, &dpu::kPassJump, &rdma::kChannels}, 1);
  regs.Expect({&cna::kChannels, &core::kChannels}, 16);
  regs.Expect(dpu::kWriterMode, 0x710);
  regs.Expect(dpu::kBsControl, 0x20040);
  regs.ExpectRegister(dpu::kOwSrc, 0x80021011);
  regs.Expect(dpu::kOutputMultiplier, 0x4000);
  regs.Expect(dpu::kOutputShift, 14);
  regs.Expect(rdma::kBsFetch, 0x14);
  regs.Ignore(rdma::kCoefficientAddress);
  Fetch(task.bus, "constants", regs.GetAddress(rdma::kShiftWordAddress), 20);
  regs.ExpectTheRestUsual(kConvolutionBlocks);

  // It probably works on whatever the buffer holds, so its result means nothing.
  cna.Run();
  writer.WriteGroup(0, Bytes(16, Writer::kDeadLane));
  task.retained.clearings_due = std::max(task.retained.clearings_due - 1, 0);
}

}  // namespace rocket::sim::rk3576
