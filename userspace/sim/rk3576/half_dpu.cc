// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/half_dpu.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/rounding.h"
#include "userspace/sim/common/half_array.h"

namespace rocket::sim::rk3576 {
namespace {

// Two groups of floats become one of bytes.
void WriteAsInt8(const HalfDpu& stages, const Writer& writer, std::span<float> sums) {
  const size_t count = size_t{kHalfLanes} * writer.width * writer.height;
  Bytes plane(2 * count);
  for (int group = 0; group < 2 * writer.groups(); ++group) {
    const std::span<float> values = sums.subspan(group * count, count);
    stages.Apply(group, values);
    for (size_t i = 0; i < count; ++i) {
      plane[(i / kHalfLanes * 2 + group % 2) * kHalfLanes + i % kHalfLanes] =
          RoundedSteps(values[i], -128, 127, true);
    }
    if (group % 2 == 1) writer.WriteGroup(group / 2, plane);
  }
}

}  // namespace

// The vendor always has an offset of 1 here, and its results show no sign of it.
double DecodeIntegerScale(TaskRegisters& regs) {
  regs.Expect(dpu::kOutputOffset, 1);
  const int shift = regs.Get(dpu::kOutputShift) + regs.Get(dpu::kOutputExponent);
  return std::ldexp(regs.Get(dpu::kOutputMultiplier), -shift);
}

HalfDpu::HalfDpu(Task& task, const Writer& writer, bool convolves)
    : writer_(writer), first_(Stage::First(task, writer.channels)), second_(task) {
  TaskRegisters& regs = task.regs;
  regs.Expect(dpu::kNarrowToHalf, 1);
  if (Lookup::IsUsed(regs)) {
    lookup_.emplace(task);
    regs.ExpectRegister(dpu::kBnBypass, 0x20);
    entry_scale_ = DecodeIntegerScale(regs);
  } else {
    regs.Expect(dpu::kOutputMultiplier, 1);
    regs.Expect({&dpu::kOutputOffset, &dpu::kOutputShift}, 0);
  }
  if (!lookup_ || !lookup_->pinned()) second_ = Stage::Second(task, writer.channels);
  clamps_ = Clamps::AfterSecondStage(regs);
  if (SecondOperand::IsUsed(regs)) {
    operand_.emplace(task, int64_t{writer.width} * writer.height, convolves);
    result_clamps_ = Clamps::OfResult(regs);
  } else {
    regs.GetOneOf(rdma::kEwFetch, {1, 0x41});
  }
}

void HalfDpu::LookUp(std::span<float> values) const {
  for (float& value : values) {
    if (std::isnan(value)) continue;
    const int64_t entry = lookup_->At(RoundedSteps(value, INT32_MIN, INT32_MAX, true));
    value = std::clamp<int64_t>(entry, INT32_MIN, INT32_MAX) * entry_scale_;
  }
}

void HalfDpu::Apply(int group, std::span<float> values) const {
  first_.Apply(group, values);
  second_.Apply(group, values);
  clamps_.Apply(writer_.task, values);
  if (operand_) operand_->Apply(group, values);
  result_clamps_.Apply(writer_.task, values);
  if (lookup_) LookUp(values);
}

void HalfDpu::Write(int group, std::span<float> values) const {
  Apply(group, values);
  if (writer_.task.Assumes("fp16-overflow", "saturates")) ClampAll(values, -65504, 65504);
  if (writer_.task.Assumes("fp16-subnormals", "flushed")) {
    for (float& value : values) value *= std::abs(value) < 0x1p-14f ? 0 : 1;
  }
  // Nobody knows what lands in the lanes past the last channel, so nothing may rely on it.
  for (int lane = writer_.channels - group * kHalfLanes; lane < kHalfLanes; ++lane) {
    for (size_t i = lane; i < values.size(); i += kHalfLanes) values[i] = NAN;
  }
  writer_.WriteGroup(group, Narrowed(values));
}

// The hazards of fp16 were all measured with the int8 stage's table, and the vendor's runtime runs
// whole networks of these tasks. So by default the sim takes these tasks to be free of them.
void RunHalfConvolution(Task& task, const Cna& cna) {
  TaskRegisters& regs = task.regs;
  const StreamShape& shape = cna.shape();
  const Writer writer = Writer::OfConvolution(task, shape);
  const bool narrows = regs.GetOneOf(dpu::kOutputPrecision, {2, 0}) == 0;
  regs.Expect({&dpu::kProcessingPrecision, &rdma::kInputPrecision, &rdma::kProcessingPrecision}, 2);
  regs.Expect(rdma::kChannels, shape.channels);
  regs.Expect(rdma::kDepthwise, shape.depthwise);
  // A pass has 16 channels, or 32 in a depthwise task.
  writer.ExpectPasses((shape.depthwise ? 32 : 16) / writer.lanes, true);
  const uint32_t operands = regs.Get(rdma::kBsFetch) & (Stage::kOffsets | Stage::kShifts);
  ExpectThat(operands == (Stage::kOffsets | (shape.depthwise ? Stage::kShifts : 0)), rdma::kBsFetch,
             "lacks the biases, or differs from the vendor's in the shift word");
  if (narrows) {
    regs.Expect({&dpu::kEwBypass, &dpu::kLutBypass}, 1);
    ExpectThat(shape.channels % 16 == 0, dpu::kChannels, "is no multiple of 16, from fp16 to int8");
  }
  ExpectThat(!shape.depthwise || !SecondOperand::IsUsed(regs), dpu::kEwBypass,
             "is 0: a second operand is not modelled in a depthwise task");
  const HalfDpu stages(task, writer, true);
  regs.ExpectTheRestUsual(kConvolutionBlocks);

  if (task.Assumes("fp16-stage", "harms")) {
    task.effects.Note(27, dpu::kOutputPrecision, "is wide: later jobs write nothing");
    task.shared.on_next_job = {27, Outcome::kUnwritten};
  }
  std::vector<float> sums = cna.Run().reals;
  if (narrows) return WriteAsInt8(stages, writer, sums);
  const size_t count = size_t{kHalfLanes} * shape.width * shape.height;
  for (int group = 0; group < writer.groups(); ++group)
    stages.Write(group, std::span(sums).subspan(group * count, count));
}

}  // namespace rocket::sim::rk3576
