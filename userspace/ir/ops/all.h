// SPDX-License-Identifier: MIT
// Every operator. Only code that must handle them all includes this.
#pragma once

#include "userspace/ir/operators.h"
#include "userspace/ir/ops/indexing.h"
#include "userspace/ir/ops/numeric.h"

namespace rocket {

// clang-format off
inline constexpr auto kAllOps =
    IndexingOps() +
    NumericOps() +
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
