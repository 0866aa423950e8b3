// SPDX-License-Identifier: MIT
// Probes of what float networks rely on. Their tasks are built by hand on int8 programs, whose host
// sees each fp16 value as two channels.
#include <algorithm>
#include <bit>
#include <cmath>

#include "selftests/rk3576/probes/dpu_tasks.h"
#include "selftests/rk3576/probes/probe.h"
#include "userspace/base/half.h"
#include "userspace/npu/rk3576/tasks.h"

namespace rocket::selftest::rk3576 {
namespace {

using HalfFunction = std::function<float(float)>;

Experiment ExpectHalves(Experiment experiment, const HalfFunction& function) {
  for (size_t at = 0; at < experiment.input.size(); at += 2)
    Store(experiment.expected, at,
          ToHalf(function(FromHalf(Load<uint16_t>(experiment.input, at)))));
  experiment.tolerance = 0;
  return experiment;
}

// The inputs are the odd multiples of `step`, up to 63 of it on either side of zero.
Experiment WithHalves(Experiment experiment, float step) {
  for (size_t at = 0; at < experiment.input.size(); at += 2)
    Store(experiment.input, at, ToHalf((static_cast<int>(at * 7 % 128) - 63) * step));
  return ExpectHalves(std::move(experiment), std::identity());
}

// Returns a task of the DPU alone that changes nothing, on the first `channels` of a ramp's cube.
TaskBuilder IdleTask(const Program& program, int channels) {
  TaskBuilder regs = DpuTask(StartOf(program, program.inputs[0]),
                             StartOf(program, program.outputs[0]), 4, 4, channels);
  regs.Set(dpu::kBsControl, 0x53);
  regs.Set({&dpu::kBsOperands, &dpu::kOwBits1916}, 2);
  regs.Set({&dpu::kOutputOffset, &dpu::kOutputShift, &rdma::kBsFetch, &rdma::kShiftWordAddress}, 0);
  regs.Set(rdma::kEwFetch, 1);
  return regs;
}

TaskBuilder IdleHalfTask(const Program& program) {
  TaskBuilder regs = IdleTask(program, 16);
  regs.Set({&dpu::kOutputPrecision, &dpu::kProcessingPrecision, &rdma::kInputPrecision,
            &rdma::kProcessingPrecision},
           2);
  return regs;
}

// These are the words of the vendor's halved sum, of the input and itself.
Experiment Times(float step, float factor) {
  Experiment product = WithHalves(Ramp(), step);
  Program& program = product.program;
  TaskBuilder regs = IdleHalfTask(program);
  regs.SetAddress(rdma::kEwAddress, StartOf(program, program.inputs[0]));
  regs.Set(rdma::kEwFetch, 0x40000048);
  regs.Set(rdma::kEwGroupStride, 16);
  regs.Set(dpu::kEwFactor, ToHalf(factor / 2));
  TasksOf(program) = {regs.Build(kDpuBlocks)};
  PatchRegister(program, dpu::kEwBypass, 0x0002c080);
  return ExpectHalves(std::move(product), [=](float x) { return x * factor; });
}

// Returns `assumed` if the trial passes, or `other` if it gives `function` of its input.
std::string Either(Bench& bench, const char* label, const Experiment& experiment,
                   const char* assumed, const char* other, const HalfFunction& function) {
  const Trial trial = bench.Try(label, experiment);
  if (trial.passed()) return assumed;
  return trial.done && trial.output == ExpectHalves(experiment, function).expected ? other : "";
}

std::string HalfOverflow(Bench& bench) {
  bench.Control("results up to 64,512", Times(1, 1024));
  return Either(bench, "four times as large", Times(1, 4096), "infinity", "saturates",
                [](float x) { return std::clamp(x * 4096, -65504.0f, 65504.0f); });
}

std::string HalfSubnormals(Bench& bench) {
  bench.Control("normal values", Times(0x1p-14f, 2));
  return Either(bench, "subnormal ones", Times(0x1p-22f, 2), "kept", "flushed",
                [](float x) { return std::copysign(0.0f, x); });
}

std::string HalfClamps(Bench& bench) {
  const auto clamped = [](float least) {
    Experiment copy = WithHalves(Ramp(), 0.125f);
    TaskBuilder regs = IdleHalfTask(copy.program);
    regs.Set(dpu::kBnBypass, 0);
    regs.Set({&dpu::kClampMin, &dpu::kSecondClampMin}, std::bit_cast<int32_t>(least));
    TasksOf(copy.program) = {regs.Build(kDpuBlocks)};
    return ExpectHalves(copy, [=](float x) { return std::max(x, least); });
  };
  bench.Control("a lower bound of 0", clamped(0));
  // As integers, the bits of negative floats are in the reverse order.
  return Either(bench, "of -2", clamped(-2), "as-floats", "as-integers",
                [](float x) { return x < 0 ? std::min(x, -2.0f) : x; });
}

// Returns two linked convolutions that copy 64 channels, with the DPU as the vendor sets it up.
Experiment LinkedHalfConvolutions() {
  constexpr int kChannels = 64;
  Experiment layer =
      WithHalves(Experiment(ProbeLayer({1, 4, 4, 2 * kChannels}, {.channels = 2 * kChannels})), 1);
  Program& program = layer.program;
  const ByteSpan weights = ConstantsToPatch(program, cna::kWeightAddress);
  std::fill_n(weights.begin(), 2 * kChannels * kChannels, 0);
  std::fill_n(ConstantsToPatch(program, rdma::kCoefficientAddress).begin(), 4 * kChannels, 0);
  for (int c = 0; c < kChannels; ++c)
    Store(weights, 2 * ((c / 16 * 2 + c / 32) * 512 + c % 16 * 32 + c % 32), ToHalf(1));
  const std::pair<const hw::Field*, uint32_t> registers[] = {
      {&cna::kKind, 0x00200120},
      {&cna::kWeightBytes, 2 * kChannels * kChannels},
      {&cna::kPadValue, 0},
      {&core::kDirect, 0x10000200},
      {&dpu::kOutputPrecision, 0x40000002},
      {&dpu::kBsControl, 0x100092},
      {&dpu::kBsOperands, 2},
      {&dpu::kOwSrc, 0x21111},
      {&dpu::kOutputOffset, 0},
      {&dpu::kOutputMultiplier, 0x10001},
      {&dpu::kOutputShift, 0},
      {&rdma::kBsFetch, 0x100},
      {&rdma::kEwFetch, 1},
      {&rdma::kDepthwise, 0x40010050}};
  for (const auto& [field, value] : registers) PatchRegister(program, *field, value);
  PatchField(program,
             {&cna::kChannels, &cna::kFetchChannels, &cna::kKernels, &core::kChannels,
              &dpu::kChannels, &dpu::kWriterChannels, &rdma::kChannels},
             kChannels);
  PatchField(program, cna::kWeightTerm, 2 * kChannels);
  TasksOf(program).push_back(TasksOf(program)[0]);
  return layer;
}

// Whether the control still works straight after `suspect`, which must do what it should.
std::string Aftermath(Bench& bench, const char* label, const Experiment& suspect) {
  bench.Control("an int8 convolution", Ramp());
  const Trial trial = bench.Run(label, suspect);
  const bool harmless = trial.done && bench.Run("the control, straight after", Ramp()).passed();
  if (!bench.Recovers() || !trial.right) return "";
  return harmless ? "harmless" : "harms";
}

std::string HalfStage(Bench& bench) {
  return Aftermath(bench, "two fp16 convolutions of 64 channels", LinkedHalfConvolutions());
}

// Each group's first four atoms become all sixteen.
std::string ResizeState(Bench& bench) {
  Experiment resize = Ramp();
  Program& program = resize.program;
  TasksOf(program).clear();
  for (const int group : {0, 1}) {
    TaskBuilder regs = IdleTask(program, 16);
    regs.Set(
        {&dpu::kHeight, &dpu::kWriterHeight, &rdma::kWidth, &rdma::kHeight, &dpu::kLastPassGroups},
        2);
    regs.Set({&dpu::kGroupStride, &dpu::kPassJump, &dpu::kSizeE0, &rdma::kChannels,
              &rdma::kInputPrecision},
             4);
    regs.Set(dpu::kOwSrc, 1);
    regs.Set(dpu::kRowGap, 0x40004);
    regs.Set(dpu::kWriterMode, 0x700);
    regs.Set(rdma::kRepeat, 0x1249);
    Task& task = TasksOf(program).emplace_back(regs.Build(kDpuBlocks));
    for (Task::Relocation& relocation : task.relocations)
      relocation.target.offset += group * 16 * kAtomBytes;
  }
  for (size_t i = 0; i < resize.expected.size(); ++i)
    resize.expected[i] = resize.input[(i / 256 * 2 + i / 64 % 2) * 32 + i % 32];
  return Aftermath(bench, "a resize with no clearing tasks", resize);
}

}  // namespace

Probes HalfProbes() {
  return {
      {"fp16-overflow",
       "What becomes of a result that is too large for fp16?",
       HalfOverflow,
       {{"infinity", "it is infinite"},
        {"saturates", "it is the largest value", "an overflow in a float network goes unnoticed"}}},
      {"fp16-subnormals",
       "Does the DPU keep subnormal fp16 values?",
       HalfSubnormals,
       {{"kept", "it does"}, {"flushed", "they become zero"}}},
      {"fp16-clamps",
       "How do the DPU's clamps compare floats?",
       HalfClamps,
       {{"as-floats", "by their values"},
        {"as-integers", "by their bits, so a negative bound does not work"}},
       {&dpu::kClampMin}},
      {"fp16-stage",
       "Do the vendor's fp16 convolutions harm later jobs, as an open stack's do?",
       HalfStage,
       {{"harmless", "they do not"},
        {"harms", "they do", "float networks cannot convolve in fp16"}},
       {&dpu::kOutputPrecision},
       true},
      {"resize-state",
       "Does a resize without its clearing tasks harm later jobs?",
       ResizeState,
       {{"harms", "it does"}, {"harmless", "it does not, so they could be left out"}},
       {&rdma::kRepeat},
       true},
  };
}

}  // namespace rocket::selftest::rk3576
