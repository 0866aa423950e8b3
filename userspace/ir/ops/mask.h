// SPDX-License-Identifier: MIT
// The mask of causal and of sliding-window attention.
#pragma once

#include <utility>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// Gives [batch, 1, queries, keys], which is 0 where a query may see a key and -infinity elsewhere.
// The input is [batch, 2]: how many keys come before the first query, and how many are real.
struct AttentionMask {
  int queries;
  int keys;
  int before;  // A query sees this many keys before its own, or all of them if this is negative.
  int after;

  static constexpr const char* kSavedName = "attention_mask";
  static void Attributes(auto& self, auto f) {
    f("queries", self.queries), f("keys", self.keys);
    f("before", self.before), f("after", self.after);
  }
  // A large mask is quicker to make than to load, and each layer would keep its own.
  OpTraits Traits() const {
    return {.name = "attention mask", .expensive = int64_t{queries} * keys > 1 << 16};
  }
  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    RequireShape(op.in(), {op.in().height(), 2});
    return {{op.in().height(), 1, queries, keys}};
  }
  static void Check(const OpTensors& op) {
    RequireIndices(op.in());
    RequireReal(op.out());
  }

  // Returns the first key that one of the output's rows sees, and the one after its last.
  std::pair<int, int> Seen(const OpData& op, size_t row) const {
    const auto given = [&](size_t index) {
      return std::clamp<int64_t>(op.Integer(row / queries * 2 + index), INT32_MIN, INT32_MAX);
    };
    const int64_t own = given(0) + static_cast<int64_t>(row % queries);
    const int64_t end = std::min(given(1), after < 0 ? keys : own + after + 1);
    const int first = std::clamp<int64_t>(before < 0 ? 0 : own - before, 0, keys);
    return {first, std::clamp<int64_t>(end, first, keys)};
  }

  Bytes Evaluate(const OpData& op) const {
    std::pair<int, int> seen;
    return op.Each([&](size_t i) {
      const int key = i % keys;
      if (key == 0) seen = Seen(op, i / keys);
      return key >= seen.first && key < seen.second ? 0 : -HUGE_VAL;
    });
  }
};

using MaskOps = OpList<AttentionMask>;

}  // namespace rocket
