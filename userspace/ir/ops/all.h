// SPDX-License-Identifier: MIT
// Every operator. Only code that must handle them all includes this.
#pragma once

#include "userspace/ir/operators.h"
#include "userspace/ir/ops/indexing.h"
#include "userspace/ir/ops/loop.h"
#include "userspace/ir/ops/lowered.h"
#include "userspace/ir/ops/mask.h"
#include "userspace/ir/ops/numeric.h"
#include "userspace/ir/ops/quantisation.h"
#include "userspace/ir/ops/recurrent.h"
#include "userspace/ir/ops/resampling.h"
#include "userspace/ir/ops/selection.h"

namespace rocket {

// clang-format off
inline constexpr auto kAllOps =
    IndexingOps() +
    LoopOps() +
    LoweredOps() +
    MaskOps() +
    NumericOps() +
    QuantisationOps() +
    RecurrentOps() +
    ResamplingOps() +
    SelectionOps() +
    CommonOps();
// clang-format on

// Returns `visit(op)` for the operator that `kind` holds.
auto Visit(auto&& visit, auto& kind) {
  using Result = decltype(visit(kind.template Get<Convolution>()));
  return VisitAmong(kAllOps, visit, kind, []() -> Result {
    Fail(ErrorKind::kInternal, "an operator is missing from the list of them all");
  });
}

}  // namespace rocket
