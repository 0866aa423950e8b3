// SPDX-License-Identifier: MIT
#include "userspace/ir/reference.h"

#include "userspace/ir/ops/all.h"

namespace rocket::reference {

std::vector<Bytes> Evaluate(std::span<const Tensor> tensors, const Operator& op,
                            std::span<const ByteView> inputs) {
  std::vector<Bytes> results;
  const auto evaluate = [&](const auto& kind) {
    auto result = kind.Evaluate(OpData{op.In(tensors), inputs});
    if constexpr (std::is_same_v<decltype(result), Bytes>) {
      results.push_back(std::move(result));
    } else {
      results = std::move(result);
    }
  };
  Visit(evaluate, op.kind);
  return results;
}

}  // namespace rocket::reference
