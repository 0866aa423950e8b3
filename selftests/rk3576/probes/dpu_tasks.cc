// SPDX-License-Identifier: MIT
#include "selftests/rk3576/probes/dpu_tasks.h"

#include <algorithm>

#include "selftests/rk3576/probes/probe.h"
#include "userspace/npu/rk3576/tasks.h"

namespace rocket::selftest::rk3576 {
namespace {

BufferRef AddConstant(Program& program, const char* name, Bytes bytes) {
  // Pad it as the compiler does, in case the fetch runs past its end.
  bytes.resize(bytes.size() + program.chip->limits.fetch_overrun);
  program.buffers.push_back({std::ssize(bytes), std::move(bytes), name});
  return {static_cast<int>(program.buffers.size()) - 1, 0};
}

std::string Add(Bench& bench) {
  const Experiment second_alone = AddOfRamps(0);
  bench.Control("a gain of 0 in the constant block", second_alone);
  const Trial trial = bench.Try("a gain of a half", AddOfRamps(8192));
  if (trial.passed()) return "two-operands";
  return trial.done && Within(trial.output, second_alone.expected, 1) ? "one-operand" : "";
}

std::string ChainedTableLoad(Bench& bench) {
  bench.Control("a kick for each task", RampThroughTable([](int x) { return 255 - x; }, false));
  const Trial trial = bench.Try("one kick, another table",
                                RampThroughTable([](int x) { return x * x % 251; }, true));
  return !trial.done ? "hangs" : trial.right ? "works" : "stale";
}

}  // namespace

Experiment AddOfRamps(int first_gain) {
  Experiment ramp = Ramp();
  Program& program = ramp.program;
  Bytes second(ramp.input.size());
  for (size_t i = 0; i < second.size(); ++i) {
    second[i % 32 / 16 * 256 + i / 32 * 16 + i % 16] = SecondOperand(ramp.input[i] ^ 0x80) ^ 0x80;
  }
  // The block's slots of 16 bytes hold the first operand's offset twice, its gain, and a shift
  // word.
  Bytes block(64);
  Store<int32_t>(block, 0, 128);
  Store<int32_t>(block, 16, 128);
  Store<int16_t>(block, 32, first_gain);

  TaskBuilder regs =
      DpuTask(StartOf(program, program.inputs[0]), StartOf(program, program.outputs[0]), 4, 4, 32);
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
  TasksOf(program) = {regs.Build(kDpuBlocks)};
  ramp.tolerance = 1;
  return Expect(ramp,
                [=](int x) { return ((x * first_gain + SecondOperand(x) * 8192) >> 14) - 128; });
}

Experiment RampThroughTable(int (*function)(int), bool chained) {
  Experiment ramp = Ramp(npu::kTableStep);
  Program& program = ramp.program;
  const auto entry = [=](int i) { return function(std::clamp(i, 0, 255)); };
  std::vector<Task>& tasks = TasksOf(program);
  for (const auto& [fields, value] : TableSettings(entry)) {
    for (const hw::Field* field : fields) PatchField(tasks[0], *field, value);
  }
  tasks.insert(tasks.begin(), EncodeTableLoad({entry, StartOf(program, program.outputs[0])}));
  for (Step& step : program.steps) {
    if (auto* npu = std::get_if<NpuStep>(&step)) npu->chained = chained;
  }
  return Expect(ramp, [=](int x) { return function(x) - 128; });
}

Probes DpuOnlyProbes() {
  return {
      {"add",
       "Does the DPU add two operands, given its constant block?",
       Add,
       {{"two-operands", "it does"}, {"one-operand", "the first adds nothing"}},
       {&rdma::kSourceAddress}},
      {"chained-table-load",
       "Can a lookup table be loaded inside a chain?",
       ChainedTableLoad,
       {{"works", "it can"},
        {"hangs", "the job times out"},
        {"stale", "the next task does not see the new table"}}},
  };
}

}  // namespace rocket::selftest::rk3576
