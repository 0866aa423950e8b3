// SPDX-License-Identifier: MIT
#pragma once

#include <set>
#include <string>

#include "userspace/npu/target.h"
#include "userspace/program/cores.h"

namespace rocket {

// How a convolution's channel counts are rounded before they go into the registers.
enum class ChannelForm {
  kPadded,     // They are rounded up to 32, or to 16 for depthwise. Boards have run this most.
  kTrueCount,  // They are the layer's own, as the vendor's compiler writes them.
  kCheapest,   // They are rounded up to 16, so that no group is moved in vain.
};

// How the output stage shifts negative values. docs/hazards.md explains the output floor.
enum class OutputForm {
  kEqualShifts,
  kFloorWithLift,  // Negative values are shifted away, so the bias lifts every value above zero.
  kFloor,          // The same without the lift, which loses every result below the zero point.
};

// Where LayerNorm and RMSNorm of eight-bit tensors run.
enum class NormForm {
  kAuto,  // They run on the NPU if that is accurate, and modelled to be quicker.
  kHost,
  kNpu,  // They run on the NPU wherever it can run them.
};

struct CompileOptions {
  ChannelForm channel_form = ChannelForm::kCheapest;
  OutputForm output_form = OutputForm::kEqualShifts;
  // Tensors whose lives do not meet share memory. Without this, any tensor can be read after a run.
  bool reuse_memory = false;
  NormForm norm_form = NormForm::kAuto;
  // Float layers run on the NPU in fp16, and matrix products split into fp16 terms. Without this,
  // the CPU has them.
  bool half_products = true;
  // With fewer multiply-accumulates, connected float layers are about as quick on the CPU as a
  // submit and its copies are, and there they keep the accuracy of float32.
  int64_t least_float_work = 1 << 20;
  // The operators that write tensors of these names keep the accuracy of float32.
  std::set<std::string> wide;
  // The cost model chooses the tiles and the layout of a first layer's input. Without this, the
  // tiling with the fewest tasks is taken.
  bool tuned = true;
  // Each large layer's weights get a buffer of their own, so that Programs for other sizes can
  // share them without a copy, even if other layers differ.
  bool separate_weights = false;
  Cores cores = Cores::kOne;
  Target target;

  // Keeps only the Forms that open stacks have run on boards, and those that were asked for by
  // name.
  CompileOptions& KeepPlain() {
    if (channel_form == ChannelForm::kCheapest) channel_form = ChannelForm::kPadded;
    if (norm_form == NormForm::kAuto) norm_form = NormForm::kHost;
    tuned = false;
    target.weakest = FormEvidence::kBoard;
    // The compiler never chooses these two by itself.
    target.asked_for |= {Form::kMatmulInt4, Form::kSecondWindow};
    target.asked_for.Add(Form::kNorm, norm_form == NormForm::kNpu);
    return *this;
  }

  // Switches `forms` off. The stand-in of a few is another value of an option.
  CompileOptions& Forbid(FormSet forms) {
    target.forbidden |= forms;
    if (forms.Has(Form::kEqualShifts) && output_form == OutputForm::kEqualShifts)
      output_form = OutputForm::kFloorWithLift;
    if (forms.Has(Form::kUnpaddedChannels)) channel_form = ChannelForm::kPadded;
    if (forms.Has(Form::kSecondWindow)) cores = Cores::kOne;
    return *this;
  }

  bool operator==(const CompileOptions&) const = default;
};

// Returns the options for a helper layer that must keep to the plain Forms of `target`.
inline CompileOptions PlainOptions(const Target& target, ChannelForm form = ChannelForm::kPadded) {
  return CompileOptions{.channel_form = form, .target = target}.KeepPlain();
}

}  // namespace rocket
