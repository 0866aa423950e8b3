// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/writer.h"

#include <algorithm>

#include "userspace/base/random.h"
#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3576 {

Writer Writer::OfDpu(Task& task) {
  TaskRegisters& regs = task.regs;
  const auto get = [&](const hw::Field& field) { return static_cast<int>(regs.Get(field)); };
  Writer writer{task, get(dpu::kWidth), get(dpu::kHeight), get(dpu::kChannels)};
  const int precision = get(dpu::kOutputPrecision);
  writer.lanes = precision == 0 ? 16 : precision < 4 ? 8 : 4;
  writer.address = regs.GetAddress(dpu::kOutputAddress);
  writer.group_stride = regs.Get(dpu::kGroupStride);
  writer.pass_stride = writer.width * writer.height + regs.Get(dpu::kPassJump);
  // The second byte of the writer's mode says how long a pass is.
  const int64_t length = dpu::kWriterMode.Decode(regs.Peek(dpu::kWriterMode)) >> 8;
  writer.pass_groups = length == 15 ? 1 : length == 7 ? 2 : 4;
  writer.byte_enable = get(dpu::kByteEnable);
  if (writer.byte_enable != 0xffff) task.effects.Note(20, dpu::kByteEnable, "leaves bytes out");
  for (const hw::Field* shift : {&dpu::kDataByteShift, &dpu::kEnableByteShift}) {
    if (get(*shift) != 0) task.effects.Damage(20, *shift, "moves the bytes", Outcome::kWrong);
  }
  return writer;
}

Writer Writer::OfConvolution(Task& task, const StreamShape& shape) {
  Writer writer = OfDpu(task);
  TaskRegisters& regs = task.regs;
  regs.Expect({&dpu::kWidth, &dpu::kWriterWidth}, shape.width);
  regs.Expect({&dpu::kHeight, &dpu::kWriterHeight}, shape.height);
  if (task.fetches_operands) {
    regs.Expect(rdma::kWidth, shape.width);
    regs.Expect(rdma::kHeight, shape.height);
  }
  regs.Expect({&dpu::kChannels, &dpu::kWriterChannels}, shape.channels);
  regs.Expect(dpu::kDepthwise, shape.depthwise);
  regs.Expect(dpu::kInputFromMemory, 0);
  return writer;
}

Writer Writer::OfPpu(Task& task) {
  TaskRegisters& regs = task.regs;
  const auto get = [&](const hw::Field& field) { return static_cast<int>(regs.Get(field)); };
  Writer writer{task, get(ppu::kOutputWidth), get(ppu::kOutputHeight), get(ppu::kOutputChannels)};
  writer.address = regs.GetAddress(ppu::kOutputAddress);
  writer.group_stride = writer.pass_stride = regs.GetAddress(ppu::kGroupStrideBytes) / 16;
  writer.pass_groups = 1;
  writer.lanes = get(ppu_rdma::kElementBytes) == 2 ? 8 : 16;
  writer.row_gap = get(ppu::kRowGap);
  return writer;
}

void Writer::SkipAfterRows(int64_t atoms) {
  row_gap = atoms;
  pass_stride += (height - 1) * atoms;
}

void Writer::ExpectPasses(int count, bool convolves) const {
  TaskRegisters& regs = task.regs;
  regs.Expect(dpu::kWriterMode, (16 / count - 1) << 8 | (convolves ? 0x10 : 0));
  regs.Expect(dpu::kPassGroups, count);
  regs.Expect(dpu::kLastPassGroups, (groups() - 1) % count + 1);
  regs.Expect(dpu::kOwSrc, count > 1);
  regs.Expect(dpu::kSizeE0, count > 1 ? 4 : 0);
  regs.Expect({&dpu::kOdBypass, &dpu::kSizeE1}, count == 4);
  regs.Expect(dpu::kRgpCounter, 0);
  const int64_t jump = count * group_stride - height * (width + row_gap) + row_gap;
  regs.GetOneOf(dpu::kPassJump, {jump, groups() > count ? jump : 0});
}

int64_t Writer::AddressOf(int group, int row) const {
  const int64_t atom = group / pass_groups * pass_stride + group % pass_groups * group_stride;
  return address + (atom + row * (width + row_gap)) * 16;
}

void Writer::WriteRow(int group, int row, ByteView atoms) const {
  const auto outcome = [&](size_t byte) {
    if (!(byte_enable >> byte % 16 & 1)) return Outcome::kUnwritten;
    return task.effects.OutcomeOf(group * lanes + byte % 16 * lanes / 16, row, byte / 16);
  };
  Bytes bytes = ToBytes(atoms);
  size_t run_start = 0;
  for (size_t i = 0; i <= bytes.size(); ++i) {
    const Outcome of_byte = i < bytes.size() ? outcome(i) : Outcome::kUnwritten;
    if (of_byte == Outcome::kWrong) bytes[i] ^= 0x55;
    if (of_byte != Outcome::kUnwritten) continue;
    if (i > run_start) {
      WriteOutput(task.bus, AddressOf(group, row) + run_start,
                  ByteView(bytes).subspan(run_start, i - run_start));
    }
    run_start = i + 1;
  }
}

void Writer::WriteGroup(int group, ByteView plane) const {
  Bytes filled;
  if (const int live = channels - group * lanes; filler != 0 && live < lanes) {
    plane = filled = ToBytes(plane);
    const size_t size = 16 / lanes;
    for (size_t i = 0; i < filled.size(); ++i) {
      if (i % 16 >= live * size) filled[i] = filler >> 8 * (i % size);
    }
  }
  const bool sound = !task.effects.damages() && byte_enable == 0xffff;
  if (sound && row_gap == 0) return WriteOutput(task.bus, AddressOf(group, 0), plane);
  for (int row = 0; row < height; ++row) {
    const ByteView atoms = plane.first(size_t{16} * width);
    sound ? WriteOutput(task.bus, AddressOf(group, row), atoms) : WriteRow(group, row, atoms);
    plane = plane.subspan(atoms.size());
  }
}

void Writer::WriteNoise() const {
  Random random(1);
  for (int group = 0; group < groups(); ++group) {
    for (int row = 0;
         row < height && task.effects.OutcomeOf(group * lanes, row, 0) == Outcome::kWrong; ++row) {
      WriteRow(group, row, random.Noise(size_t{16} * width));
    }
  }
}

}  // namespace rocket::sim::rk3576
