// SPDX-License-Identifier: MIT
#include "selftests/probes/dpu_tasks.h"

#include <algorithm>

#include "userspace/program/patch.h"
#include "userspace/program/task_builder.h"

namespace rocket::selftest {
namespace {

namespace dpu = hw::dpu;
namespace rdma = hw::dpu_rdma;

constexpr int kTableEntries = 513;
constexpr int kTableStep = 5;

BufferRef AddConstant(Program& program, const char* name, Bytes bytes) {
  // As the compiler does, in case the fetch runs on.
  bytes.resize(bytes.size() + (64 << 10));
  program.buffers.push_back({std::ssize(bytes), bytes, name});
  return {static_cast<int>(program.buffers.size()) - 1, 0};
}

TaskBuilder Frame(const Program& program, int side, int channels) {
  TaskBuilder regs;
  regs.Set({&dpu::kInputFromMemory, &dpu::kNarrowToHalf, &rdma::kStandalone, &rdma::kModeBit3}, 1);
  regs.Set({&dpu::kModeBit30, &dpu::kDepthwise, &dpu::kPassJump, &rdma::kModeBit30,
            &rdma::kSourceOff, &rdma::kDepthwise, &rdma::kCoefficientAddress},
           0);
  regs.Set({&dpu::kOwSrc, &dpu::kOdBypass, &dpu::kSizeE0, &dpu::kSizeE1, &dpu::kRgpCounter}, 0);
  regs.Set({&dpu::kLastPassGroups, &dpu::kPassGroups, &dpu::kOutputMultiplier}, 1);
  regs.Set(dpu::kUnknown40c0, 0x04440000);
  regs.Set(dpu::kWriterMode, 0xf00);
  regs.Set({&dpu::kWidth, &dpu::kWriterWidth, &rdma::kWidth, &dpu::kHeight, &dpu::kWriterHeight,
            &rdma::kHeight},
           side);
  regs.Set({&dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels}, channels);
  regs.Set(dpu::kGroupStride, side * side);
  regs.SetAddress(rdma::kSourceAddress, program.cubes.at(program.inputs[0]).start);
  regs.SetAddress(dpu::kOutputAddress, program.cubes.at(program.outputs[0]).start);
  return regs;
}

Task TableLoad(const Program& program, int (*function)(int)) {
  TaskBuilder regs = Frame(program, 1, 16);
  regs.Set(dpu::kBsControl, 0x53);
  regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Set({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch, &rdma::kShiftWordAddress}, 0);
  regs.Set(rdma::kEwFetch, 1);
  regs.Set(dpu::kLutMode, 0x00ff0000);
  Task task = regs.Build(hw::kDpuBlocks);
  const auto write = [&](const hw::Field& field, int value) {
    task.words.push_back(hw::Command{dpu::kBlock.target, field.offset, field.Encode(value)}.word());
  };
  for (const int table : {2, 3}) {
    write(dpu::kLutSelect, table);
    for (int i = 0; i < kTableEntries; ++i) {
      write(dpu::kLutEntry, function(table == 2 ? 0 : std::min(i, 255)));
    }
  }
  return task;
}

}  // namespace

Experiment AddOfRamps(int first_gain) {
  Experiment ramp = Ramp();
  Program& program = ramp.program;
  Bytes second(ramp.input.size());
  for (size_t i = 0; i < second.size(); ++i) {
    second[i % 32 / 16 * 256 + i / 32 * 16 + i % 16] = SecondOperand(ramp.input[i] ^ 0x80) ^ 0x80;
  }
  // Slots of 16 bytes: the first operand's offset twice, its gain, and a shift word.
  Bytes block(64);
  Store<int32_t>(block, 0, 128);
  Store<int32_t>(block, 16, 128);
  Store<int16_t>(block, 32, first_gain);

  TaskBuilder regs = Frame(program, 4, 32);
  regs.Set(dpu::kBsControl, 0x100012);
  regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916, &dpu::kEwBypass}, 0);
  regs.Set(dpu::kEwModeHigh, 0x8002c0);
  regs.Set(dpu::kEwOffset, 128);
  regs.Set(dpu::kEwScale, 8192);
  regs.Set(dpu::kOutputShift, 14);
  regs.Set(dpu::kOutputOffset, -128);
  regs.Set(rdma::kBsFetch, 0x1a);
  regs.Set(rdma::kEwFetch, 0x40000044);
  regs.Set(rdma::kEwGroupStride, 16);
  regs.SetAddress(rdma::kEwAddress, AddConstant(program, "second", second));
  regs.SetAddress(rdma::kShiftWordAddress, AddConstant(program, "block", block));
  TasksOf(program) = {regs.Build(hw::kDpuBlocks)};
  ramp.tolerance = 1;
  return Expect(ramp,
                [=](int x) { return ((x * first_gain + SecondOperand(x) * 8192) >> 14) - 128; });
}

Experiment RampThroughTable(int (*function)(int), bool chained) {
  Experiment ramp = Ramp(1 << kTableStep);
  Program& program = ramp.program;
  constexpr int kReach = (kTableEntries - 1) << kTableStep;
  PatchField(program, {&hw::cna::kPointer, &hw::core::kPointer, &dpu::kPointer, &rdma::kPointer},
             0x30);
  PatchField(program, {&dpu::kEwBypass, &dpu::kLutBypass}, 0);
  PatchField(program, dpu::kLutMode, 0x02000006);
  PatchField(program, {&dpu::kLutLowStep, &dpu::kLutHighStep}, kTableStep);
  PatchField(program, {&dpu::kLutStart0, &dpu::kLutStart1, &dpu::kLutStart2, &dpu::kLutStart3},
             -kReach);
  PatchField(program, {&dpu::kLutEnd0, &dpu::kLutEnd1, &dpu::kLutEnd2, &dpu::kLutEnd3}, kReach);
  PatchField(program, rdma::kBnFetch, 0x1a);
  TasksOf(program).insert(TasksOf(program).begin(), TableLoad(program, function));
  for (Step& step : program.steps) {
    if (auto* npu = std::get_if<NpuStep>(&step)) npu->chained = chained;
  }
  return Expect(ramp, [=](int x) { return function(x) - 128; });
}

}  // namespace rocket::selftest
