// SPDX-License-Identifier: MIT
// What ONNX's and ONNX Runtime's kinds of attention share.
#pragma once

#include "userspace/frontends/onnx/composer.h"

namespace rocket::onnx {

// Returns [batch, tokens, heads * size] as [batch, heads, tokens, size], unless it is that already.
Value SplitHeads(Call& call, const Value& value, int64_t heads);
Value MergeHeads(Call& call, const Value& value);
// Repeats each entry along axis 1, until there are `heads`.
Value RepeatHeads(Call& call, const Value& value, int heads);

// Which keys a query sees, by their positions alone.
struct KeyWindow {
  int past = 0;     // So many keys come before the first query's own.
  int before = -1;  // These two are as in AttentionMask.
  int after = -1;
  // Counts each sequence's real keys, of which the last are the queries' own.
  OptionalValue lengths;
};

// Returns what that adds to the scores of `queries` and `keys`, if anything.
OptionalValue WindowBias(Call& call, const Value& queries, const Value& keys,
                         const KeyWindow& window);

// The steps of attention, which a later pass fuses as it does those of any other model. Each tensor
// is [batch, heads, tokens, size], and keys and values may have fewer heads.
Value ScaledScores(Call& call, const Value& queries, const Value& keys);
Value Attended(Call& call, const Value& shares, const Value& values);

}  // namespace rocket::onnx
