// SPDX-License-Identifier: MIT
#include "userspace/sim/standalone_dpu.h"

#include "userspace/hw/command.h"
#include "userspace/sim/converter.h"
#include "userspace/sim/stall.h"
#include "userspace/sim/writer.h"

namespace rocket::sim {
namespace {

namespace dpu = hw::dpu;
namespace rdma = hw::dpu_rdma;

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
  regs.ExpectTheRestUsual(hw::kDpuBlocks);
}

// The second operand's offset and gain are registers. The first one's are read, as the vendor's
// programs suggest, from 16-byte slots of a block in memory: offset, offset, gain, shift word.
void Add(Task& task, const Writer& writer) {
  TaskRegisters& regs = task.regs;
  regs.ExpectRegister(dpu::kEwBypass, 0x8002c0c0);
  regs.Expect(dpu::kBsControl, 0x100012);
  regs.Expect(dpu::kBsOperands, 0);
  regs.ExpectRegister(dpu::kOwSrc, 0);
  regs.Expect(rdma::kBsFetch, 0x1a);
  regs.Expect(rdma::kEwFetch, 0x40000044);
  ExpectThat(writer.channels % 16 == 0, dpu::kChannels, "is not a multiple of 16");
  const Converter converter(task);
  const int64_t offset = regs.Get(dpu::kEwOffset);
  const int64_t scale = regs.Get(dpu::kEwScale);
  const int64_t shift = regs.Get(dpu::kEwShift);
  ExpectThat(shift < 32, dpu::kEwShift, "is over 31");
  const int64_t first_address = regs.GetAddress(rdma::kSourceAddress);
  const int64_t second_address = regs.GetAddress(rdma::kEwAddress);
  const int64_t second_stride = regs.Get(rdma::kEwGroupStride);
  const Bytes block = Fetch(task.bus, "constants", regs.GetAddress(rdma::kShiftWordAddress), 64);
  regs.ExpectTheRestUsual(hw::kDpuBlocks);

  const int64_t first_offset = Load<int32_t>(block, 0);
  const int64_t first_gain = task.Assumes("add", "two-operands") ? Load<int16_t>(block, 32) : 0;
  const SignedShift first_shift(task, Load<uint32_t>(block, 48));
  const size_t size = size_t{16} * writer.width * writer.height;
  for (int group = 0; group < writer.groups(); ++group) {
    const Bytes first = Fetch(task.bus, "an operand", first_address + group * size, size);
    Bytes plane = Fetch(task.bus, "an operand", second_address + group * second_stride * 16, size);
    for (size_t i = 0; i < size; ++i) {
      plane[i] = converter.ToInt8(
          first_shift.Apply((Load<int8_t>(first, i) + first_offset) * first_gain) +
          RoundShift((Load<int8_t>(plane, i) + offset) * scale, shift, Ties::kToEven));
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
    Add(task, writer);
  }
}

}  // namespace rocket::sim
