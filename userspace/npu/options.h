// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/cores.h"

namespace rocket {

// The channel counts that the registers carry.
enum class ChannelForm {
  kPadded,     // Rounded up to 32, or to 16 for depthwise: the form with the widest board evidence.
  kTrueCount,  // The layer's own, as the vendor's compiler writes them.
  kCheapest,   // Rounded up to 16, so that no group is moved in vain.
};

// docs/findings.md explains these.
enum class OutputForm {
  kEqualShifts,
  kFloorWithLift,  // The reported form: negative values are shifted away, so zero is lifted.
  kFloor,          // The same without its lift. It loses every result below the zero point.
};

// Where LayerNorm and RMSNorm of eight-bit tensors run.
enum class NormForm {
  kAuto,  // On the NPU if that is accurate, and modelled to be quicker.
  kHost,
  kNpu,  // Wherever it can.
};

struct CompileOptions {
  ChannelForm channel_form = ChannelForm::kCheapest;
  OutputForm output_form = OutputForm::kEqualShifts;
  // Use the RK3588's dilation fields, which nobody has tried on this NPU. A probe does.
  bool dilation = false;
  // Off for a driver that cannot tell when a pooling task has ended.
  bool pooling = true;
  // Tensors whose lives do not meet share memory. Off, every tensor can be read after a run.
  bool reuse_memory = false;
  // Off, the driver starts each task of a submit that loads a lookup table by itself. The vendor's
  // compiler chains such loads; open stacks have run them only unchained.
  bool chain_tables = true;
  // Off, an activation that saturation does not give goes through a lookup table. The vendor's
  // compiler uses the DPU's clamps for it; no open stack has run them.
  bool clamps = true;
  // Off, the DPU neither multiplies two tensors nor adds those that a convolution cannot. The
  // vendor's compiler has it do both; no open stack has run them.
  bool dpu_arithmetic = true;
  NormForm norm_form = NormForm::kAuto;
  // Off, matrix products of floats stay on the CPU, with all their precision.
  bool half_products = true;
  // Choose by the cost model: tiles, a first layer's form, reused rows, and what to fuse.
  bool tuned = true;
  // Off for a driver that starts each task by itself, after which no rows can be reused.
  bool chains = true;
  Cores cores = Cores::kOne;

  // Only forms that open stacks have run on boards.
  CompileOptions& KeepPlain() {
    if (channel_form == ChannelForm::kCheapest) channel_form = ChannelForm::kPadded;
    if (norm_form == NormForm::kAuto) norm_form = NormForm::kHost;
    tuned = dpu_arithmetic = chain_tables = clamps = false;
    return *this;
  }

  bool operator==(const CompileOptions&) const = default;
};

}  // namespace rocket
