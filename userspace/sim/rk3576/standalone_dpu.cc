// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/standalone_dpu.h"

#include <algorithm>

#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/converter.h"
#include "userspace/sim/rk3576/writer.h"

namespace rocket::sim::rk3576 {
namespace {

void DecodeFrame(TaskRegisters& regs, const Writer& writer) {
  regs.ExpectRegister(dpu::kInputFromMemory, 5);
  regs.ExpectRegister(dpu::kOutputPrecision, 0);
  regs.ExpectRegister(rdma::kStandalone, 9);
  regs.Expect(dpu::kUnknown40c0, 0x04440000);
  regs.Expect(dpu::kWriterMode, 0xf00);
  regs.Expect(dpu::kNarrowToHalf, 1);
  regs.Expect(dpu::kPassJump, 0);
  regs.Expect({&dpu::kWriterWidth, &rdma::kWidth}, writer.width);
  regs.Expect({&dpu::kWriterHeight, &rdma::kHeight}, writer.height);
  regs.Expect({&dpu::kWriterChannels, &rdma::kChannels}, writer.channels);
  regs.Ignore(rdma::kCoefficientAddress);
}

void CheckTableLoad(TaskRegisters& regs) {
  regs.Expect(dpu::kBsControl, 0x53);
  regs.Expect(dpu::kBsOperands, 2);
  regs.ExpectRegister(dpu::kOwSrc, 0x20000);
  regs.Expect({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch}, 0);
  regs.Expect({&dpu::kOutputMultiplier, &rdma::kEwFetch}, 1);
  for (const hw::Field* field : {&dpu::kLutMode, &dpu::kLutSelect, &dpu::kLutEntry,
                                 &rdma::kSourceAddress, &rdma::kShiftWordAddress}) {
    regs.Ignore(*field);
  }
  regs.ExpectTheRestUsual(kDpuBlocks);
}

// The first operand's offset and gain come from a block in memory. Each choice of them has its own
// values in three registers.
StageConstants DecodeFirstStage(Task& task) {
  TaskRegisters& regs = task.regs;
  const int64_t named = regs.GetOneOf(rdma::kBsFetch, {0, 0x02, 0x1a});
  regs.Expect(dpu::kBsControl, named == 0 ? 0x53 : 0x100012);
  regs.Expect(dpu::kBsOperands, named == 0x1a ? 0 : 2);
  regs.ExpectRegister(dpu::kOwSrc, named == 0x1a ? 0 : 0x20000);
  return StageConstants::FetchFrom(task, named, rdma::kShiftWordAddress);
}

void Map(Task& task, const Writer& writer) {
  TaskRegisters& regs = task.regs;
  const int64_t pixels = int64_t{writer.width} * writer.height;
  StageConstants first = DecodeFirstStage(task);
  const int64_t least = regs.Get(dpu::kBsMin), most = regs.Get(dpu::kBsMax);
  ExpectThat(least <= most, dpu::kBsMin, "is above the maximum");
  regs.Expect(dpu::kBnInputMin, least);
  regs.Expect(dpu::kBnInputMax, most);
  const Converter converter(task);
  if (regs.Get(dpu::kLutBypass) == 0) regs.ExpectRegister(dpu::kDataByteShift, 0x10);
  std::optional<SecondOperand> second;
  if (SecondOperand::IsUsed(regs)) {
    second.emplace(task, pixels, false);
    if (!task.Assumes("add", "two-operands")) first.gain = 0;
  }
  const int64_t address = regs.GetAddress(rdma::kSourceAddress);
  regs.ExpectTheRestUsual(kDpuBlocks);

  const SignedShift shift(task, first.shifts);
  for (int group = 0; group < writer.groups(); ++group) {
    Bytes plane = Fetch(task.bus, "an operand", address + group * pixels * 16, pixels * 16);
    const Bytes other = second ? second->FetchGroup(group) : Bytes(plane.size());
    for (size_t i = 0; i < plane.size(); ++i) {
      const int64_t value =
          shift.Apply((int64_t{first.offset} + Load<int8_t>(plane, i)) * first.gain);
      plane[i] =
          converter.ToInt8(std::clamp(value, least, most), second ? &*second : nullptr, other[i]);
    }
    writer.WriteGroup(group, plane);
  }
}

}  // namespace

bool IsTableLoad(const TaskRegisters& regs) { return regs.Peek(dpu::kLutMode) == 0x00ff0000; }

void RunStandaloneDpu(Task& task) {
  const Writer writer = Writer::OfDpu(task);
  DecodeFrame(task.regs, writer);
  if (IsTableLoad(task.regs)) {
    CheckTableLoad(task.regs);
  } else {
    Map(task, writer);
  }
}

}  // namespace rocket::sim::rk3576
