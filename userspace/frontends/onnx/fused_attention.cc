// SPDX-License-Identifier: MIT
// The kinds of attention that ONNX Runtime's optimiser for transformers writes.
#include "userspace/frontends/onnx/attention.h"
#include "userspace/frontends/onnx/integer.h"

namespace rocket::onnx {
namespace {

// A mask of two or three dimensions is 0 for a hidden key. A list has where each sequence's keys
// end, and then perhaps where they start.
Value KeyPaddingBias(Call& call, const Value& mask, const Value& keys) {
  using enum Binary::Function;
  const Composer c(call);
  const int batch = c.Size(keys, 0), count = c.Size(keys, 2);
  Value seen = mask;
  if (mask.rank() == 1) {
    const int given = c.Size(mask, 0);
    Require(given == batch || given == 2 * batch, "its mask has {} values, for a batch of {}",
            given, batch);
    const Value places = c.Table(mask, {1, count}, [](size_t i) { return i; });
    const auto bounds = [&](int first) { return c.Unsqueeze(c.Part(mask, 0, first, batch), 1); };
    seen = c.Binary(kLess, places, bounds(0));
    if (given > batch)
      seen = c.Binary(kMinimum, seen, c.Binary(kLessOrEqual, bounds(batch), places));
  } else {
    Require(mask.rank() == 2 || mask.rank() == 3, "its mask has shape {}",
            Describe(c.ShapeOf(mask)));
    seen = c.Binary(kLess, c.Number(mask, 0), mask);
  }
  while (seen.rank() < 4) seen = c.Unsqueeze(seen, 1);
  return Selected(call, seen, c.Number(keys, 0),
                  c.Number(keys, call.Float("mask_filter_value", -10000)));
}

// The queries, keys and values are split into heads, and include the `past` tokens.
Value FusedAttention(Call& call, const std::vector<Value>& operands, int past,
                     const OptionalValue& mask, OptionalValue bias) {
  const Composer c(call);
  const Value &queries = operands[0], &keys = operands[1];
  if (mask) bias = c.Plus(KeyPaddingBias(call, *mask, keys), bias);
  if (call.Integer("unidirectional", 0) != 0 && c.Size(queries, 2) > 1)
    bias = c.Plus(*WindowBias(call, queries, keys, {.past = past, .after = 0}), bias);
  const Value shares = Map(call, Softmax{}, c.Plus(ScaledScores(call, queries, keys), bias));
  return MergeHeads(call, Attended(call, shares, operands[2]));
}

// `project(first, count)` multiplies the input by those columns of the weights, which are input 1.
// Any `past` has the keys and then the values.
void ReturnSelfAttention(Call& call, const std::function<Value(int, int)>& project,
                         const OptionalValue& mask, const OptionalValue& past,
                         const OptionalValue& bias) {
  const Composer c(call);
  Shape sizes = ToShape(call.List("qkv_hidden_sizes"));
  if (sizes.empty()) sizes.assign(3, c.ShapeOf(call.In(1), 2)[1] / 3);
  Require(sizes.size() == 3, "its qkv_hidden_sizes are not three");
  c.ShapeOf(call.In(0), 3);
  std::vector<Value> operands(3);
  for (int i = 0, first = 0; i < 3; first += sizes[i++]) {
    operands[i] = SplitHeads(call, project(first, sizes[i]), call.Integer("num_heads", 0));
    if (past && i > 0) operands[i] = c.Join({c.Pick(*past, c.Integer(i - 1)), operands[i]}, 2);
  }
  call.Return(FusedAttention(call, operands, past ? c.Size(*past, 3) : 0, mask, bias));
  if (call.node().outputs.size() > 1) call.Return(c.Stack({operands[1], operands[2]}, 0));
}

// Returns some columns of an input, unless it has one value for them all.
OptionalValue ColumnsOf(Call& call, size_t index, int first, int count) {
  const Composer c(call);
  const OptionalValue value = c.Optional(index);
  return value && call.Held(*value).elements() > 1 ? c.Part(*value, -1, first, count) : value;
}

void ImportSelfAttention(Call& call) {
  const Composer c(call);
  const auto project = [&](int first, int count) {
    return c.Product(call.In(0), c.Part(call.In(1), 1, first, count), false,
                     ColumnsOf(call, 2, first, count));
  };
  ReturnSelfAttention(call, project, c.Optional(3), c.Optional(4), c.Optional(5));
}

void ImportQuantisedAttention(Call& call) {
  const Composer c(call);
  const Value projected = c.Plus(ScaledProduct(call, {call.In(0), call.In(3), c.Optional(6)},
                                               {call.In(1), call.In(4), c.Optional(7)}),
                                 c.Optional(2));
  const auto project = [&](int first, int count) { return c.Part(projected, 2, first, count); };
  ReturnSelfAttention(call, project, c.Optional(5), c.Optional(8), {});
}

void ImportMultiHeadAttention(Call& call) {
  const Composer c(call);
  std::vector<Value> operands(3);
  const int size = c.ShapeOf(call.In(0), 3)[2];
  for (int i = 0; i < 3; ++i) {
    Value operand = call.In(i);
    // Keys and values that come in heads have their bias already.
    if (operand.rank() == 3)
      operand = c.Plus(operand, ColumnsOf(call, 3, ToSize(int64_t{i} * size), c.Size(operand, 2)));
    operands[i] = Shared(SplitHeads(call, operand, call.Integer("num_heads", 0)));
    if (i > 0 && call.Has(5 + i)) operands[i] = c.Join({call.In(5 + i), operands[i]}, 2);
  }
  const int past = call.Has(6) ? c.Size(call.In(6), 2) : 0;
  const Value result = FusedAttention(call, operands, past, c.Optional(4), c.Optional(5));
  call.results() = {result, Shared(operands[1]), Shared(operands[2])};
}

}  // namespace

void AddFusedAttention(Handlers& handlers) {
  const char* const of_self_attention =
      "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 qkv_hidden_sizes "
      "rotary_embedding_dim scale unidirectional";
  handlers.insert({
      {"com.microsoft.Attention", {ImportSelfAttention, 6, of_self_attention, 2}},
      {"com.microsoft.MultiHeadAttention",
       {ImportMultiHeadAttention, 8, "mask_filter_value num_heads scale unidirectional", 3}},
      {"com.microsoft.QAttention", {ImportQuantisedAttention, 9, of_self_attention, 2}},
  });
}

}  // namespace rocket::onnx
