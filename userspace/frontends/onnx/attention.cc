// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/attention.h"

#include <cmath>

#include "userspace/frontends/onnx/control.h"
#include "userspace/ir/ops/mask.h"

namespace rocket::onnx {
namespace {

// Returns what the node's mask adds to the scores for so many keys.
OptionalValue MaskBias(Call& call, int keys) {
  if (!call.Has(3)) return std::nullopt;
  const Value zero = Scalar(call, call.In(0), 0), hidden = Scalar(call, call.In(0), -HUGE_VAL);
  const Value& mask = call.In(3);
  Value bias = call.TypeOf(mask) == DataType::kBool ? Selected(call, mask, zero, hidden)
                                                    : CastTo(call, mask, call.TypeOf(zero));
  if (mask.rank() == 0) return call.Reshaped(bias, {1});
  // A short mask hides the later keys. Before set 24, one of a single key is broadcast instead.
  const int given = call.ShapeOf(mask).back();
  if (given >= keys || (given == 1 && call.context().opset < 24)) return bias;
  Shape after(mask.rank());
  after.back() = keys - given;
  return Padded(call, bias, Shape(mask.rank()), after, hidden);
}

// A token that may see no key gets zeros, where the softmax has given it NaN.
Value ZeroFullyMaskedRows(Call& call, const Value& result, const Value& bias) {
  const Value best = Reduced(call, Reduce::Function::kMaximum, bias, {-1}, true);
  const Value masked = Combine(call, Binary::Function::kEqual, best, Scalar(call, best, -HUGE_VAL));
  if (masked.constant && std::ranges::count(masked.constant->data, 1) == 0) return result;
  return Selected(call, masked, Scalar(call, result, 0), result);
}

KeyWindow ReadKeyWindow(Call& call) {
  const Composer c(call);
  const auto size = [&](const char* name) {
    const int64_t given = call.Integer(name, -1);
    Require(given >= -1, "a window size is below -1");
    return static_cast<int>(std::min<int64_t>(given, INT32_MAX));
  };
  Require(!call.Has(4) || !call.Has(6), "it has both past_key and nonpad_kv_seqlen");
  return {call.Has(4) ? c.Size(call.In(4), 2) : 0, size("left_window_size"),
          call.Integer("is_causal", 0) != 0 ? 0 : size("right_window_size"), c.Optional(6)};
}

void ImportAttention(Call& call) {
  const Composer c(call);
  const auto with_past = [&](size_t index) {
    const Value fresh = SplitHeads(call, call.In(index), call.Integer("kv_num_heads", 0));
    return Shared(call.Has(index + 3) ? c.Join({call.In(index + 3), fresh}, 2) : fresh);
  };
  const Value queries = SplitHeads(call, call.In(0), call.Integer("q_num_heads", 0));
  const Value keys = with_past(1), values = with_past(2);
  const KeyWindow window = ReadKeyWindow(call);
  OptionalValue bias = WindowBias(call, queries, keys, window);
  if (const OptionalValue mask = MaskBias(call, c.Size(keys, 2))) bias = c.Plus(*mask, bias);
  const bool may_hide_all =
      call.Has(3) || window.lengths ||
      (window.before >= 0 && window.past + c.Size(queries, 2) - c.Size(keys, 2) > window.before);
  const auto cleaned = [&](const Value& value) {
    return may_hide_all ? ZeroFullyMaskedRows(call, value, *bias) : value;
  };

  // The node may also ask for one of these stages.
  Values stages(4, ScaledScores(call, queries, keys));
  if (const float cap = call.Float("softcap", 0); cap > 0)
    stages[1] =
        c.Times(c.Unary(Unary::Function::kTanh, c.Divide(stages[0], c.Number(keys, cap))), cap);
  stages[2] = c.Plus(stages[1], bias);
  stages[3] = Map(call, Softmax{}, stages[2]);
  const Value result = cleaned(Attended(call, stages[3], values));
  call.results() = {call.In(0).rank() == 4 ? result : MergeHeads(call, result), keys, values};
  if (call.node().outputs.size() < 4) return;
  const int64_t mode = call.Integer("qk_matmul_output_mode", 0);
  Require(mode >= 0 && mode < 4, "its qk_matmul_output_mode is {}", mode);
  call.Return(Shared(mode == 3 ? cleaned(stages[3]) : stages[mode]));
}

// The node's graphs may change the scores, and their softmax.
void ImportFlexAttention(Call& call) {
  const Composer c(call);
  for (size_t i = 0; i < 3; ++i) c.ShapeOf(call.In(i), 4);
  const auto modified = [&](const char* name, const Value& value) {
    if (call.Find(name) == nullptr) return value;
    const Body& graph = GraphAttribute(call, name);
    Require(graph.inputs.size() == 1 && graph.outputs.size() == 1,
            "its {} needs one input and one output", name);
    Values arguments = Transformed(Captures(call, 3), Shared);
    arguments.insert(arguments.begin(), value);
    return ImportGraphAttribute(call, name, arguments)[0];
  };
  const Value scores = modified("score_mod", ScaledScores(call, call.In(0), call.In(1)));
  call.Return(Attended(call, modified("prob_mod", Map(call, Softmax{}, scores)), call.In(2)));
}

// Each head keeps a matrix that maps keys to values, and updates it for one token after another.
void ImportLinearAttention(Call& call) {
  const Composer c(call);
  const std::string_view rule = call.Text("update_rule", "gated_delta");
  const bool decays = rule.starts_with("gated"), corrects = rule.ends_with("delta");
  const int64_t key_heads = call.Integer("kv_num_heads", 0), given = call.Integer("v_num_heads", 0);
  const Value values = SplitHeads(call, call.In(2), given != 0 ? given : key_heads);
  const int batch = c.Size(values, 0), heads = c.Size(values, 1), tokens = c.Size(values, 2);
  const Value keys = RepeatHeads(call, SplitHeads(call, call.In(1), key_heads), heads);
  Value queries = SplitHeads(call, call.In(0), call.Integer("q_num_heads", 0));
  if (given != 0) queries = RepeatHeads(call, queries, heads);
  const int depth = c.Size(keys, 3), width = c.Size(values, 3), readers = c.Size(queries, 1);
  // Each of these is [tokens, batch, heads, rows, columns].
  const auto by_token = [&](const Value& value, int rows, int columns) {
    return c.Reshape(c.MoveAxis(value, 2, 0),
                     {tokens, batch, c.Size(value, 1) / rows, rows, columns});
  };
  Require(heads > 0 && readers >= heads, "{} heads cannot share {}", readers, heads);
  Values sequences = {by_token(queries, readers / heads, depth), by_token(keys, 1, depth),
                      by_token(values, 1, width)};
  if (decays) {
    const Value decay = SplitHeads(call, c.Unary(Unary::Function::kExp, call.In(4)), heads);
    sequences.push_back(c.Unsqueeze(c.MoveAxis(decay, 2, 0), -1));
  }
  if (corrects)
    sequences.push_back(by_token(SplitHeads(call, call.In(5), c.Size(call.In(5), 2)), 1, 1));
  const bool traces = call.node().outputs.size() > 2;
  const auto step = [&](const Values& now) {
    const Value &query = now[1], &key = now[2];
    Value state = decays ? c.Multiply(now[0], now[4]) : now[0], update = now[3];
    if (corrects) update = c.Multiply(now.back(), c.Subtract(update, c.Product(key, state)));
    state = c.Add(state, c.Multiply(c.MoveAxis(key, 2, 3), update));
    return traces ? Values{state, c.Product(query, state), state}
                  : Values{state, c.Product(query, state)};
  };
  const Value first = call.Has(3) ? call.In(3) : c.Zeros(values, {batch, heads, depth, width});
  Values results = Scanned(call, {first}, sequences, {}, step);
  const float scale = call.Float("scale", 0);
  const Value outputs = c.Times(results[1], scale != 0 ? scale : 1 / std::sqrt(depth));
  call.Return(c.Reshape(c.MoveAxis(outputs, 0, 1), {batch, tokens, readers * width}));
  results[0].declared = call.In(call.Has(3) ? 3 : 0).declared;
  call.Return(results[0]);
  if (traces) call.Return(c.MoveAxis(results[2], 0, 1));
}

// Turns pairs of each head's first `count` values, by angles of [batch, tokens, count / 2].
Value Rotated(Call& call, const Value& input, int64_t heads, const Value& cosines,
              const Value& sines) {
  const Composer c(call);
  const Value split = SplitHeads(call, input, heads);
  const int size = c.Size(split, 3), asked = ToSize(call.Integer("rotary_embedding_dim", 0));
  const int count = asked == 0 ? size : asked, half = count / 2;
  Require(count > 0 && count <= size && count % 2 == 0, "it cannot turn {} of {} values", count,
          size);
  const bool interleaved = call.Integer("interleaved", 0) != 0;
  const Value x = c.Part(split, 3, 0, half, 1 + interleaved);
  const Value y = c.Part(split, 3, interleaved ? 1 : half, half, 1 + interleaved);
  const Value cosine = c.Unsqueeze(c.Part(cosines, 2, 0, half), 1);
  const Value sine = c.Unsqueeze(c.Part(sines, 2, 0, half), 1);
  Values parts = {c.Subtract(c.Multiply(x, cosine), c.Multiply(y, sine)),
                  c.Add(c.Multiply(x, sine), c.Multiply(y, cosine))};
  if (interleaved) {
    Shape shape = c.ShapeOf(split);
    shape[3] = count;
    parts = {c.Reshape(c.Stack(parts, 4), shape)};
  }
  if (count < size) parts.push_back(c.Part(split, 3, count, size - count));
  return input.rank() == 4 ? c.Join(parts, 3) : MergeHeads(call, c.Join(parts, 3));
}

void ImportRotaryEmbedding(Call& call) {
  const auto angles = [&](size_t index) {
    return call.Has(3) ? Composer(call).Pick(call.In(index), call.In(3)) : call.In(index);
  };
  const Value cosines = angles(1);
  call.Return(Rotated(call, call.In(0), call.Integer("num_heads", 0), cosines, angles(2)));
}

void ImportContribRotaryEmbedding(Call& call) {
  const Composer c(call);
  if (call.Float("scale", 1) != 1) Fail(ErrorKind::kUnsupported, "its scale is not 1");
  Value positions = call.In(1);
  // A single number is the position of the first token.
  if (positions.rank() < 2) {
    const auto offsets =
        c.Table(positions, {1, c.Size(call.In(0), -2)}, [](size_t i) { return i; });
    positions = c.Add(offsets, c.Reshape(positions, {}));
  }
  int64_t heads = call.Integer("num_heads", 0);
  if (heads == 0) heads = c.Size(call.In(0), -1) / 2 / std::max(c.Size(call.In(2), -1), 1);
  const Value cosines = c.Pick(call.In(2), positions);
  call.Return(Rotated(call, call.In(0), heads, cosines, c.Pick(call.In(3), positions)));
}

}  // namespace

Value SplitHeads(Call& call, const Value& value, int64_t heads) {
  if (value.rank() == 4) return value;
  const Composer c(call);
  const Shape shape = c.ShapeOf(value);
  Require(shape.size() == 3 && heads > 0 && shape[2] % heads == 0, "{} does not make {} heads",
          Describe(shape), heads);
  return c.MoveAxis(c.Reshape(value, {shape[0], shape[1], ToSize(heads), ToSize(shape[2] / heads)}),
                    2, 1);
}

Value MergeHeads(Call& call, const Value& value) {
  const Composer c(call);
  const Shape shape = c.ShapeOf(value, 4);
  return c.Reshape(c.MoveAxis(value, 1, 2), {shape[0], shape[2], shape[1] * shape[3]});
}

Value RepeatHeads(Call& call, const Value& value, int heads) {
  const Shape shape = call.ShapeOf(value);
  Require(shape[1] > 0 && heads % shape[1] == 0, "{} heads cannot share {}", heads, shape[1]);
  if (heads == shape[1]) return value;
  const Value apart = call.Reshaped(value, {shape[0], shape[1], 1, shape[2], shape[3]});
  return call.Reshaped(
      Expanded(call, apart, {shape[0], shape[1], heads / shape[1], shape[2], shape[3]}),
      {shape[0], heads, shape[2], shape[3]});
}

OptionalValue WindowBias(Call& call, const Value& queries, const Value& keys,
                         const KeyWindow& window) {
  if (window.before < 0 && window.after < 0 && !window.lengths) return std::nullopt;
  const Composer c(call);
  const AttentionMask mask{c.Size(queries, 2), c.Size(keys, 2), window.before, window.after};
  const Value limits =
      window.lengths
          ? c.Stack({c.Subtract(*window.lengths, c.Number(*window.lengths, mask.queries)),
                     *window.lengths},
                    1)
          : ConstantValue(IntegerConstant("limits", {1, 2}, {window.past, mask.keys}));
  const TensorId input = call.InOrder(limits, PlainOrder(2));
  const Tensor output{"mask", call.TypeOf(queries), call.builder().ShapeOf(mask, {input})};
  return Shared(call.Apply(mask, {input}, output, PlainOrder(4), true));
}

Value ScaledScores(Call& call, const Value& queries, const Value& keys) {
  const Shape shape = call.ShapeOf(queries);
  const float scale = call.Float("scale", 0);
  const Value product =
      MatrixProduct(call, queries, MatrixTransposed(call, RepeatHeads(call, keys, shape[1])));
  // ONNX Runtime's own operators write 0 for the usual scale.
  const bool usual =
      call.Find("scale") == nullptr || (scale == 0 && call.node().type != "Attention");
  return Combine(call, Binary::Function::kMultiply, product,
                 Scalar(call, product, usual ? 1 / std::sqrt(shape[3]) : scale));
}

Value Attended(Call& call, const Value& shares, const Value& values) {
  return MatrixProduct(call, shares, RepeatHeads(call, values, Composer(call).Size(shares, 1)));
}

void AddAttention(Handlers& handlers) {
  // The softmax is never less precise than it is asked to be.
  handlers.insert({
      {"Attention",
       {ImportAttention, 7,
        "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
        "right_window_size scale softcap softmax_precision",
        4}},
      {"LinearAttention",
       {ImportLinearAttention, 6,
        "chunk_size kv_num_heads q_num_heads scale update_rule=delta update_rule=gated "
        "update_rule=gated_delta update_rule=linear v_num_heads",
        3}},
      {"RotaryEmbedding", {ImportRotaryEmbedding, 4, "interleaved num_heads rotary_embedding_dim"}},
      {"ai.onnx.preview.FlexAttention",
       {ImportFlexAttention, Handler::kAny, "prob_mod scale score_mod softmax_precision"}},
      {"com.microsoft.RotaryEmbedding",
       {ImportContribRotaryEmbedding, 4,
        "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale"}},
  });
}

}  // namespace rocket::onnx
