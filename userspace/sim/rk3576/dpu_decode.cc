// SPDX-License-Identifier: MIT
// Recognises the DPU's known configurations, and models what a board does with a mixture of them.
#include "userspace/sim/common/stall.h"
#include "userspace/sim/rk3576/dpu.h"

namespace rocket::sim::rk3576 {
namespace {

// These are whole register values of the stages that have wide outputs.
constexpr uint32_t kHalfFormat = 0x40000002;
constexpr uint32_t kWideFormat = 0xa0000002;
constexpr uint32_t kWideBsControl = 0x53;
constexpr uint32_t kWideWriter = 0x00023333;
// These come from the vendor's int4 programs.
constexpr uint32_t kInt4EwFetch = 0x4000004c;
constexpr uint32_t kInt4Mode = 0x000280a1;

}  // namespace

Dpu::Dpu(Task& task, const StreamShape& shape)
    : task_(task),
      regs_(task.regs),
      shape_(shape),
      writer_(Writer::OfConvolution(task, shape)),
      converter_(task, shape.channels) {
  regs_.Expect(rdma::kChannels, shape.channels);
  coefficient_address_ = regs_.GetAddress(rdma::kCoefficientAddress);
  shift_word_address_ = regs_.Get(rdma::kShiftWordAddress);
  if (shift_word_address_ % 16 != 0) {
    task.effects.Note(16, rdma::kShiftWordAddress, "is no multiple of 16, so the gain is 0");
  }

  for (const auto& [field, value] :
       {std::pair{&rdma::kEwFetch, kInt4EwFetch}, {&rdma::kDepthwise, kInt4Mode}}) {
    if (regs_.Peek(*field) != value) continue;
    regs_.IgnoreRegister(*field);
    task.effects.Note(30, *field, "makes the next job stall");
    task.retained.next_job_stalls = true;
  }
  if (regs_.Peek(rdma::kDepthwise) != kInt4Mode) regs_.Expect(rdma::kDepthwise, shape.depthwise);

  DecodeFormat();
  if (format_ == Format::kDenseInt32 || format_ == Format::kFloat) {
    DecodeWideStage();
  } else if (format_ == Format::kHalf) {
    DecodeFloatStage();
  } else {
    DecodeInt8Stage();
  }
  if (!shape.depthwise && task.Assumes("rounded-stride", "plane") &&
      writer_.group_stride == RoundUp(shape.width * shape.height, 4)) {
    writer_.group_stride = shape.width * shape.height;
  }
}

void Dpu::DecodeFormat() {
  Effects& effects = task_.effects;
  const uint32_t format = regs_.Peek(dpu::kOutputPrecision);
  const bool wide_writer = regs_.Peek(dpu::kPassGroups) == kWideWriter;
  const auto leave_later_jobs_blank = [&] {
    effects.Hang(27, dpu::kOutputPrecision, "is wide on a partial stage: later jobs write nothing");
    task_.shared.blank_until_power_off = true;
  };
  if (format == 0 && !wide_writer && !shape_.is_float) return;
  ExpectThat(!shape_.depthwise, dpu::kOutputPrecision, "is not modelled in a depthwise task");

  if (format == kWideFormat && wide_writer) {
    format_ = shape_.is_float ? Format::kFloat : Format::kDenseInt32;
  } else if (shape_.is_float) {
    format_ = Format::kHalf;
    regs_.ExpectRegister(dpu::kOutputPrecision, kHalfFormat);
    leave_later_jobs_blank();
  } else if (writer_.lanes == 4 && converter_.gain() == 1) {
    format_ = Format::kPartialInt32;
    leave_later_jobs_blank();
    effects.Note(28, dpu::kOutputPrecision, "gets only 8 of each 32 channels written");
  } else {
    ExpectThat(format == kWideFormat || wide_writer, dpu::kOutputPrecision, "is not modelled");
    leave_later_jobs_blank();
    effects.Abandon(27, dpu::kPassGroups, "and the format are of different stages",
                    Outcome::kUnwritten);
  }
  regs_.IgnoreRegister(dpu::kOutputPrecision);
  if (shape_.is_float) {
    regs_.Expect(rdma::kEwFetch, 1);
    regs_.ExpectRegister(rdma::kDepthwise, 0x40010050);
    regs_.Expect(dpu::kOutputOffset, 0);
  }
  if (shape_.is_float || writer_.lanes == 4) regs_.Expect({&dpu::kBnBypass, &dpu::kLutBypass}, 1);
}

void Dpu::DecodeInt8Stage() {
  const int64_t control = shape_.depthwise ? 0x100092 : 0x120080;
  // Only the probe of the floor sets bit 6.
  regs_.GetOneOf(dpu::kBsControl,
                 {control, task_.Assumes("floor", "shift-word") ? control : control | 0x40});
  regs_.Expect(dpu::kWriterMode, shape_.depthwise ? 0x310 : 0x710);
  regs_.Expect(dpu::kOdBypass, shape_.depthwise);
  regs_.GetOneOf(dpu::kSizeE1, {1, shape_.depthwise});
  if (SecondOperand::IsUsed(regs_) && format_ == Format::kInt8 && !shape_.depthwise) {
    second_.emplace(task_, int64_t{shape_.width} * shape_.height, true);
  }
  sum_shift_ = regs_.Get(core::kSumShift);
  regs_.Expect(core::kSumShiftCopy, sum_shift_);
  DecodeTable();
  DecodeWriterSwitches();
  DecodeLastPass();
}

void Dpu::DecodeTable() {
  if (shape_.depthwise) {
    regs_.Expect(dpu::kBsOperands, 0);
    regs_.Expect(rdma::kBsFetch, 0x510);
    return;
  }
  const int64_t operands = regs_.GetOneOf(dpu::kBsOperands, {0, 1, 2});
  const int64_t fetch = regs_.GetOneOf(rdma::kBsFetch, {0x710, 0x114, 0x100});
  if (fetch == 0x710) return;
  const bool has_partner =
      fetch == 0x114 ? operands == 0 && regs_.Get(dpu::kOwBits1916) == 2 : operands == 2;
  biases_only_ = fetch == 0x114 && has_partner;
  if (biases_only_) return;
  task_.effects.Abandon(20, rdma::kBsFetch, "does not go with the other registers of the table",
                        has_partner ? Outcome::kWrong : Outcome::kUnwritten);
}

// Each field of BS_OW_CFG has been measured alone, at the RK3588's value.
void Dpu::DecodeWriterSwitches() {
  const auto at_rk3588_value = [&](const hw::Field& field, int64_t ours, int64_t theirs) {
    return regs_.GetOneOf(field, {ours, shape_.depthwise ? ours : theirs}) != ours;
  };
  const auto suffer = [&](const hw::Field& field, bool wrong, bool hangs) {
    if (wrong) task_.effects.Damage(17, field, "has the RK3588's value", Outcome::kWrong);
    if (hangs) task_.effects.Hang(17, field, "has the RK3588's value");
  };
  const auto check = [&](const hw::Field& field, int64_t ours, int64_t theirs,
                         const char* question) {
    if (!at_rk3588_value(field, ours, theirs)) return;
    const bool both = task_.Assumes(question, "wrong-and-timeout");
    suffer(field, both || task_.Assumes(question, "wrong"),
           both || task_.Assumes(question, "timeout"));
  };
  check(dpu::kRgpCounter, shape_.depthwise ? 0 : 8, 0, "rgp-counter");
  check(dpu::kOwSrc, 1, 0, "ow-src");
  check(dpu::kPassGroups, writer_.pass_groups, 1, "ow-bit-12");
  if (!biases_only_) check(dpu::kOwBits1916, 1, 0, "ow-bit-16");
  if (at_rk3588_value(dpu::kSizeE0, 4, 1)) suffer(dpu::kSizeE0, true, true);
}

void Dpu::DecodeLastPass() {
  Effects& effects = task_.effects;
  const hw::Field& field = dpu::kLastPassGroups;
  const int groups = DivideUp(shape_.channels, shape_.is_float ? 8 : 16);
  int arriving = (groups - 1) % writer_.pass_groups + 1;
  if (shape_.depthwise) {
    if (regs_.Get(field) != arriving) {
      effects.Abandon(17, field, "does not match the channels", Outcome::kUnwritten);
    }
    return;
  }
  const int told = regs_.GetOneOf(field, {1, 2});
  if (!shape_.is_float && shape_.channels % 32 != 0) {
    if (task_.Assumes("size-e-2", "either")) return;
    if (task_.Assumes("size-e-2", "modulo-32")) arriving = 1;
  }
  if (told < arriving) {
    const int written = (shape_.channels - 1) / 32 * 32;
    const std::string why =
        fmt::format("is 1 but the last pass has 2 groups; {} of {} channels were written", written,
                    shape_.channels);
    effects.Hang(17, field, why);
    effects.Damage(17, field, why, Outcome::kUnwritten, {written});
  } else if (told > arriving) {
    ExpectThat(shape_.one_tap, field, "is 2 but the last pass has 1 group");
    effects.Damage(17, field, "is 2 but the last pass has 1 group", Outcome::kUnwritten,
                   {.first_channel = (groups - 1) * 16, .first_row = 1});
  }
}

void Dpu::DecodeFloatStage() {
  if (regs_.Peek(dpu::kBsControl) >> 16 == 0) {
    task_.effects.Abandon(29, dpu::kBsControl, "has no upper half", Outcome::kUnwritten);
  }
  if (regs_.Peek(dpu::kBsControl) == 0x120080) task_.WrongUnless(29, dpu::kBsControl, 0x100092);
  task_.WrongUnless(29, dpu::kRgpCounter, 0);
  regs_.Expect(dpu::kBsControl, 0x100092);
  regs_.Expect(dpu::kWriterMode, 0x710);
  regs_.Expect(dpu::kBsOperands, 1);
  regs_.Expect(rdma::kBsFetch, 0x710);
  regs_.Expect({&dpu::kOdBypass, &dpu::kSizeE1}, 0);
  regs_.Expect({&dpu::kPassGroups, &dpu::kOwBits1916}, 2);
  DecodeLastPass();
  narrows_ = regs_.Get(dpu::kNarrowToHalf) != 0;
  if (!narrows_) task_.effects.Note(29, dpu::kNarrowToHalf, "is 0: the low half of fp32 is stored");
}

void Dpu::DecodeWideStage() {
  regs_.ExpectRegister(dpu::kPassGroups, kWideWriter);
  regs_.Expect(dpu::kBsControl, kWideBsControl);
  regs_.Expect(dpu::kWriterMode, 0x310);
  regs_.Expect(dpu::kBsOperands, 2);
  regs_.Expect(rdma::kBsFetch, 0x710);
  regs_.Expect({&dpu::kOutputOffset, &dpu::kOutputShift}, 0);
  regs_.Expect(dpu::kOutputMultiplier, 1);
  const int64_t pixels = shape_.width * shape_.height;
  task_.WrongUnless(28, dpu::kGroupStride, pixels);
  task_.WrongUnless(28, dpu::kPassJump, 3 * pixels);
  if (!shape_.is_float) task_.WrongUnless(28, dpu::kChannels, RoundUp(shape_.channels, 32));
}

}  // namespace rocket::sim::rk3576
