// SPDX-License-Identifier: MIT
// A Target is what a Program is compiled for: a chip, its driver, and the Forms that are allowed.
#pragma once

#include "userspace/hw/chip.h"
#include "userspace/npu/form.h"

namespace rocket {

struct Target {
  const hw::Chip* chip = &hw::DefaultChip();
  bool completes_pooling = true;  // Some drivers cannot tell when a pooling task has ended.
  bool chains = true;             // Some drivers start each task by itself.
  // A Form is allowed if its evidence is at least this good, or if it was asked for by name.
  FormEvidence weakest = FormEvidence::kInferred;
  FormSet asked_for;
  FormSet forbidden;
  bool has_npu = true;  // Without one, every operator runs on the CPU.

  // Tells whether the compiler may emit `form`. Some Forms need others, or a driver that chains.
  bool Allows(Form form) const {
    if (form == Form::kChainedTable && !Allows(Form::kChain)) return false;
    // Rows stay in the convolution buffer only while a chain runs, which an unchained table breaks.
    // They have been seen to stay only in a large part of it.
    if (form == Form::kKeptRows &&
        !(chains && Allows(Form::kChainedTable) && Allows(Form::kLargeBuffer))) {
      return false;
    }
    const FormEvidence evidence = EvidenceOf(*chip, form);
    return !forbidden.Has(form) &&
           evidence <= (asked_for.Has(form) ? FormEvidence::kGuess : weakest);
  }

  bool operator==(const Target&) const = default;
};

}  // namespace rocket
