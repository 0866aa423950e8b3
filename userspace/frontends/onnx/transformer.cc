// SPDX-License-Identifier: MIT
// Products of two variables, norms and attention.
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

using Two = Binary::Function;

Shape Joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

// Each axis from `axis` on is normalised together. Gamma is input `gamma`, and any beta the next.
Value Normalised(Call& call, const Value& value, bool centred, size_t gamma, float epsilon) {
  Require(value.real, "its input must be floats");
  const Shape shape = call.ShapeOf(value);
  const int axis = ResolveAxis(call.Integer("axis", -1), value.rank());
  const int channels = ElementCount(std::span(shape).subspan(axis));
  const Shape rows = Joined({shape.begin(), shape.begin() + axis}, {channels});
  call.builder().Spend(size_t{8} * channels);
  Norm norm{centred, call.Float("epsilon", epsilon), std::vector<float>(channels, 1),
            std::vector<float>(channels)};
  const auto is_plain = [&](size_t index) {
    if (!call.Has(index)) return true;
    const Shape sizes = call.ShapeOf(call.In(index));
    return call.In(index).constant && call.float_type() == DataType::kFloat32 &&
           sizes == Shape(shape.begin() + axis, shape.end());
  };
  const bool has_beta = centred && call.Has(gamma + 1),
             plain = is_plain(gamma) && (!has_beta || is_plain(gamma + 1));
  if (plain && call.Has(gamma)) std::ranges::copy(call.Reals(gamma), norm.gamma.begin());
  if (plain && has_beta) std::ranges::copy(call.Reals(gamma + 1), norm.beta.begin());
  const Order order = PlainOrder(rows.size());
  const TensorId input = call.InOrder(call.Reshaped(value, rows), order);
  Value result =
      call.Reshaped(call.Apply(norm, {input}, call.Floats(rows, order), order, true), shape);
  if (!plain && call.Has(gamma)) {
    // RMSNormalization gives the type of its scale.
    result = CastTo(call, result, call.TypeOf(call.In(gamma)));
    result = Combine(call, Two::kMultiply, result, call.In(gamma));
  }
  return !plain && has_beta ? Combine(call, Two::kAdd, result, call.In(gamma + 1)) : result;
}

Value WithBias(Call& call, const Value& value, size_t index) {
  return call.Has(index) ? Combine(call, Two::kAdd, value, call.In(index)) : value;
}

// Returns the value as [batch, heads, tokens, size].
Value SplitHeads(Call& call, const Value& value, const char* heads_name) {
  if (value.rank() == 4) return value;
  const Shape shape = call.ShapeOf(value);
  const int heads = ToSize(call.Integer(heads_name, 0));
  Require(shape.size() == 3 && heads > 0 && shape[2] % heads == 0, "{} does not make {} heads",
          Describe(shape), heads);
  Value split = call.Reshaped(value, {shape[0], shape[1], heads, shape[2] / heads});
  std::swap(split.order[1], split.order[2]);
  return split;
}

// Each head of keys or values serves a run of the queries' heads.
Value RepeatHeads(Call& call, const Value& value, int heads) {
  const Shape shape = call.ShapeOf(value);
  Require(shape[1] > 0 && heads % shape[1] == 0, "{} heads cannot share {}", heads, shape[1]);
  if (heads == shape[1]) return value;
  const Value apart = call.Reshaped(value, {shape[0], shape[1], 1, shape[2], shape[3]});
  return call.Reshaped(
      Expanded(call, apart, {shape[0], shape[1], heads / shape[1], shape[2], shape[3]}),
      {shape[0], heads, shape[2], shape[3]});
}

// Returns what is added to the scores of `queries` tokens for `keys` tokens, if anything is.
std::optional<Value> AttentionBias(Call& call, int queries, int keys) {
  const Value zero = Scalar(call, call.In(0), 0), hidden = Scalar(call, call.In(0), -HUGE_VAL);
  std::optional<Value> bias;
  if (call.Has(3)) {
    const Value& mask = call.In(3);
    bias = call.TypeOf(mask) == DataType::kBool ? Selected(call, mask, zero, hidden)
                                                : CastTo(call, mask, call.TypeOf(zero));
    // A short mask hides the later keys. Before set 24, one of a single key is broadcast instead.
    const int given = mask.rank() == 0 ? keys : call.ShapeOf(mask).back();
    if (given < keys && (given > 1 || call.context().opset >= 24)) {
      Shape after(mask.rank());
      after.back() = keys - given;
      bias = Padded(call, *bias, Shape(mask.rank()), after, hidden);
    }
  }
  const int64_t left = call.Integer("left_window_size", -1);
  const int64_t right =
      call.Integer("is_causal", 0) != 0 ? 0 : call.Integer("right_window_size", -1);
  Require(left >= -1 && right >= -1, "a window size is below -1");
  if (left < 0 && right < 0) return bias;
  const Value seen =
      Band(call, {queries, keys}, left < 0 ? -HUGE_VAL : -left, right < 0 ? HUGE_VAL : right);
  return Selected(call, seen, bias.value_or(zero), hidden);
}

// A token that may see no key gets zeros, where the softmax has given it NaN.
Value ZeroFullyMaskedRows(Call& call, const Value& result, Value bias) {
  if (bias.rank() == 0) bias = call.Reshaped(bias, {1});
  const Value best = Reduced(call, Reduce::Function::kMaximum, bias, {-1}, true);
  const Value masked = Combine(call, Two::kEqual, best, Scalar(call, best, -HUGE_VAL));
  if (masked.constant && std::ranges::count(masked.constant->data, 1) == 0) return result;
  return Selected(call, masked, Scalar(call, result, 0), result);
}

// This appends the separate steps, which a later pass fuses as it does those of any other model.
void ImportAttention(Call& call) {
  const Value queries = SplitHeads(call, call.In(0), "q_num_heads");
  const Shape shape = call.ShapeOf(queries);
  const Value keys = RepeatHeads(call, SplitHeads(call, call.In(1), "kv_num_heads"), shape[1]);
  const Value values = RepeatHeads(call, SplitHeads(call, call.In(2), "kv_num_heads"), shape[1]);
  std::optional<Value> bias = AttentionBias(call, shape[2], call.ShapeOf(keys)[2]);
  // It is read twice.
  if (bias) bias->exclusive = false;
  const double scale = call.Find("scale") ? call.Float("scale", 0) : 1 / std::sqrt(shape[3]);
  Value scores =
      Combine(call, Two::kMultiply, MatrixProduct(call, queries, MatrixTransposed(call, keys)),
              Scalar(call, queries, scale));
  if (const float cap = call.Float("softcap", 0); cap > 0) {
    const Value shrunk = Combine(call, Two::kDivide, scores, Scalar(call, scores, cap));
    scores = Combine(call, Two::kMultiply, Map(call, Unary{Unary::Function::kTanh}, shrunk),
                     Scalar(call, scores, cap));
  }
  if (bias) scores = Combine(call, Two::kAdd, scores, *bias);
  Value result = MatrixProduct(call, Map(call, Softmax{}, scores), values);
  if (bias) result = ZeroFullyMaskedRows(call, result, *bias);
  if (call.In(0).rank() == 4) return call.Return(result);
  std::swap(result.order[1], result.order[2]);
  call.Return(call.Reshaped(result, {shape[0], shape[2], shape[1] * call.ShapeOf(values)[3]}));
}

}  // namespace

Value MatrixTransposed(Call& call, const Value& value) {
  Require(value.rank() >= 2 && value.real, "'{}' is no matrix of floats", call.Held(value).name);
  Value flipped = value;
  std::swap(flipped.order.back(), flipped.order[value.rank() - 2]);
  if (!value.constant) return flipped;
  call.builder().Spend(4 * value.constant->bytes());
  return ConstantValue(Transposed(Dequantised(*value.constant, value.scale_axis), flipped.order));
}

Value MatrixProduct(Call& call, Value left, Value right) {
  Require(left.real && right.real, "its inputs must be floats");
  Require(left.rank() > 0 && right.rank() > 0, "an input is a scalar");
  const bool has_rows = left.rank() > 1, has_columns = right.rank() > 1;
  if (!has_rows) left = call.Reshaped(left, Joined({1}, call.ShapeOf(left)));
  if (!has_columns) right = call.Reshaped(right, Joined(call.ShapeOf(right), {1}));
  const Shape a = call.ShapeOf(left), b = call.ShapeOf(right), b_batch(b.begin(), b.end() - 2);
  Shape shape = BroadcastShape({a.begin(), a.end() - 2}, b_batch);
  if (ElementCount(b_batch) != 1) {
    left = Expanded(call, left, Joined(shape, {a.end() - 2, a.end()}));
    right = Expanded(call, right, Joined(shape, {b.end() - 2, b.end()}));
  }
  if (has_rows) shape.push_back(a[a.size() - 2]);
  if (has_columns) shape.push_back(b.back());
  // The second input is taken as transposed if that saves moving its last axis.
  Order order = PlainOrder(right.rank());
  const bool transposed = right.order[right.rank() - 2] == right.rank() - 1;
  if (transposed) std::swap(order.back(), order[right.rank() - 2]);
  const std::vector<TensorId> operands = {call.InOrder(left, PlainOrder(left.rank())),
                                          call.InOrder(right, order)};
  order = PlainOrder(shape.size());
  return call.Apply(MatMul{transposed}, operands, call.Floats(shape, order), order, true);
}

void AddTransformer(Handlers& handlers) {
  const auto norm = [](bool centred) {
    return [=](Call& call) { call.Return(Normalised(call, call.In(0), centred, 1, 1e-5)); };
  };
  const auto gelu = [](Unary::Function function) {
    return
        [=](Call& call) { call.Return(Map(call, Unary{function}, WithBias(call, call.In(0), 1))); };
  };
  const auto skip_norm = [](Call& call) {
    const Value sum = Combine(call, Two::kAdd, WithBias(call, call.In(0), 4), call.In(1));
    call.Return(Normalised(call, sum, true, 2, 1e-12));
  };
  const char* const of_norm = "axis epsilon stash_type=1 stash_type=11";
  handlers.insert({
      {"Attention",
       {ImportAttention, 4,
        "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
        "right_window_size scale softcap softmax_precision=1 softmax_precision=11"}},
      {"LayerNormalization", {norm(true), 3, of_norm}},
      {"RMSNormalization", {norm(false), 2, of_norm}},
      {"SimplifiedLayerNormalization", {norm(false), 2, of_norm}},
      {"com.microsoft.BiasGelu", {gelu(Unary::Function::kGelu), 2}},
      {"com.microsoft.FastGelu", {gelu(Unary::Function::kGeluTanh), 2}},
      {"com.microsoft.SkipLayerNormalization", {skip_norm, 5, "epsilon"}},
  });
}

}  // namespace rocket::onnx
