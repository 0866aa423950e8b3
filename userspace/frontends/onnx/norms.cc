// SPDX-License-Identifier: MIT
// ONNX's norms, and those that ONNX Runtime fuses with the steps before them.
#include <cfloat>

#include "userspace/frontends/onnx/windows.h"

namespace rocket::onnx {
namespace {

// Each axis from `axis` on is normalised together. Gamma is input `gamma`, and any beta the next.
Value Normalised(Call& call, const Value& value, bool centred, size_t gamma, float epsilon) {
  Require(value.real, "its input must be floats");
  const Shape shape = call.ShapeOf(value);
  const int axis = ResolveAxis(call.Integer("axis", -1), value.rank());
  const int channels = ElementCount(std::span(shape).subspan(axis));
  Shape rows(shape.begin(), shape.begin() + axis);
  rows.push_back(channels);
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
    result = Combine(call, Binary::Function::kMultiply, result, call.In(gamma));
  }
  return !plain && has_beta ? Combine(call, Binary::Function::kAdd, result, call.In(gamma + 1))
                            : result;
}

Composer::Axes AxesFrom(int first, int rank) {
  const Order all = PlainOrder(rank);
  return {all.begin() + std::min(first, rank), all.end()};
}

struct Moments {
  Value mean;
  Value centred;
  Value variance;
};

Moments MomentsOf(Call& call, const Value& value,
                  const std::function<Value(const Value&)>& average) {
  const Composer c(call);
  Require(value.real, "its input must be floats");
  const Value mean = average(value), centred = c.Subtract(value, mean);
  return {mean, centred, average(c.Multiply(centred, centred))};
}

Moments MomentsAlong(Call& call, const Value& value, const Composer::Axes& axes) {
  return MomentsOf(call, value, [&](const Value& x) { return Composer(call).Mean(x, axes); });
}

Value InverseDeviation(Call& call, const Value& variance) {
  const Composer c(call);
  return c.Unary(Unary::Function::kRsqrt,
                 c.Add(variance, c.Number(variance, call.Float("epsilon", 1e-5))));
}

void ImportLayerNorm(Call& call) {
  const bool reports = call.node().outputs.size() > 1;
  const Value& value = call.In(0);
  call.Return(Normalised(call, value, true, 1, 1e-5));
  if (!reports) return;
  const int axis = ResolveAxis(call.Integer("axis", -1), value.rank());
  const Moments moments = MomentsAlong(call, value, AxesFrom(axis, value.rank()));
  for (const Value& result : {moments.mean, InverseDeviation(call, moments.variance)})
    call.Return(CastToDeclared(call, result, call.Integer("stash_type", 1)));
}

// The feature map keeps its layout, since only the means of its channels are put into groups.
void ImportGroupNorm(Call& call) {
  const Composer c(call);
  const Value& value = call.In(0);
  const int batch = c.Size(value, 0), channels = c.Size(value, 1);
  const int groups = ToSize(call.Integer("num_groups", channels));
  Require(groups > 0 && channels % groups == 0, "{} channels do not make {} groups", channels,
          groups);
  const int members = channels / groups;
  const Moments moments = MomentsOf(call, value, [&](const Value& x) {
    Value means = c.Mean(x, AxesFrom(2, x.rank()));
    if (members == 1) return means;
    const Shape grouped = {batch, groups, members};
    return c.Reshape(Expanded(call, c.Mean(c.Reshape(means, grouped), {2}), grouped),
                     c.ShapeOf(means));
  });
  const auto parameter = [&](size_t index) {
    Value list = call.In(index);
    // Before operator set 21 there is one for each group.
    if (call.context().opset < 21)
      list = Expanded(call, c.Reshape(list, {groups, 1}), {groups, members});
    return ByChannel(call, c.Reshape(list, {channels}), value.rank());
  };
  const Value scale = c.Multiply(InverseDeviation(call, moments.variance), parameter(1));
  const Value scaled = c.Multiply(moments.centred, scale);
  call.Return(c.Add(scaled, parameter(2)));
}

void ImportMeanVarianceNorm(Call& call) {
  const Composer c(call);
  const Composer::Axes axes = call.Find("axes") ? call.List("axes") : Composer::Axes{0, 2, 3};
  const Moments moments =
      MomentsAlong(call, call.In(0), axes.empty() ? AxesFrom(0, call.In(0).rank()) : axes);
  const Value deviation = c.Unary(Unary::Function::kSqrt, moments.variance);
  call.Return(c.Divide(moments.centred,
                       c.Add(deviation, c.Number(deviation, call.Float("epsilon", 1e-9)))));
}

// The values are first divided by the largest of them, so that their squares keep within range.
void ImportLpNorm(Call& call) {
  using enum Binary::Function;
  const Composer c(call);
  Require(call.In(0).real, "its input must be floats");
  const bool wide = call.TypeOf(call.In(0)) == DataType::kFloat64;
  const auto as_divisor = [&](const Value& value) {
    return c.Binary(kMaximum, value, c.Number(value, wide ? DBL_MIN : FLT_MIN));
  };
  const Composer::Axes axis = {call.Integer("axis", -1)};
  const auto sizes = [&](const Value& value) { return c.Unary(Unary::Function::kAbs, value); };
  const Value largest = Reduced(call, Reduce::Function::kMaximum, sizes(call.In(0)), axis, true);
  const Value finite = c.Binary(kMinimum, largest, c.Number(largest, wide ? DBL_MAX : FLT_MAX));
  const Value value = c.Divide(call.In(0), as_divisor(finite));
  const Value norm = call.Integer("p", 2) == 1
                         ? c.Sum(sizes(value), axis)
                         : c.Unary(Unary::Function::kSqrt, c.Sum(c.Multiply(value, value), axis));
  call.Return(c.Divide(value, as_divisor(norm)));
}

void ImportLocalResponseNorm(Call& call) {
  const Composer c(call);
  const Value& value = call.In(0);
  WindowAxis window{ToSize(call.Integer("size", 0))};
  Validate(window);
  window.pad = (window.kernel - 1) / 2;
  const Value sums = WindowSums(call, c.Multiply(value, value), 1, window, c.Size(value, 1));
  const Value base = c.Add(c.Times(sums, double{call.Float("alpha", 1e-4)} / window.kernel),
                           c.Number(sums, call.Float("bias", 1)));
  call.Return(c.Multiply(
      value, c.Binary(Binary::Function::kPower, base, c.Number(base, -call.Float("beta", 0.75)))));
}

// Its second and third outputs are for training, and its fourth is the sum.
void ImportSkipNorm(Call& call, bool centred) {
  const auto& names = call.node().outputs;
  for (size_t i = 1; i < std::min<size_t>(names.size(), 3); ++i) {
    if (!names[i].empty())
      Fail(ErrorKind::kUnsupported, "it gives its output {}, which is for training", i);
  }
  const size_t bias = centred ? 4 : 3;
  Value sum = call.In(0);
  if (call.Has(bias)) sum = Combine(call, Binary::Function::kAdd, sum, call.In(bias));
  sum = Shared(Combine(call, Binary::Function::kAdd, sum, call.In(1)));
  call.results() = {Normalised(call, sum, centred, 2, 1e-12), sum, sum, sum};
}

void ImportEmbedNorm(Call& call) {
  const Composer c(call);
  const Shape shape = c.ShapeOf(call.In(0), 2);
  const Value positions = call.Has(8) ? call.In(8) : Counting(call, shape[1]);
  const Value words = c.Pick(call.In(2), call.In(0));
  Value sum = c.Add(words, c.Pick(call.In(3), positions));
  if (call.Has(1)) sum = c.Add(sum, c.Pick(call.In(4), call.In(1)));
  call.Return(Normalised(call, sum, true, 5, 1e-12));
  // This counts the real tokens of each sequence.
  call.Return(call.Has(7) ? c.Squeeze(c.Sum(call.In(7), {1}), 1) : c.Zeros(call.In(0), {shape[0]}));
  call.Return(Shared(sum));
}

// Each of the five constants has its scale six inputs later, and its zero point eleven.
void ImportQuantisedEmbedNorm(Call& call) {
  const Composer c(call);
  std::vector<OptionalValue> inputs(8);
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = c.Optional(i);
    if (inputs[i] && i >= 2 && i < 7)
      inputs[i] = c.Spelt("DequantizeLinear", {inputs[i], call.In(i + 6), c.Optional(i + 11)});
  }
  Call inner(call.context(), call.node(), std::move(inputs));
  ImportEmbedNorm(inner);
  call.results() = inner.results();
}

}  // namespace

void AddNorms(Handlers& handlers) {
  const auto rms = [](Call& call) { call.Return(Normalised(call, call.In(0), false, 1, 1e-5)); };
  const auto skip = [](bool centred) { return [=](Call& call) { ImportSkipNorm(call, centred); }; };
  const char* const of_norm = "axis epsilon stash_type=1 stash_type=11";
  handlers.insert({
      {"GroupNormalization", {ImportGroupNorm, 3, "epsilon num_groups stash_type=1 stash_type=11"}},
      {"InstanceNormalization", {ImportGroupNorm, 3, "epsilon"}},
      {"LRN", {ImportLocalResponseNorm, 1, "alpha beta bias size"}},
      {"LayerNormalization", {ImportLayerNorm, 3, of_norm, 3}},
      {"LpNormalization", {ImportLpNorm, 1, "axis p=1 p=2"}},
      {"MeanVarianceNormalization", {ImportMeanVarianceNorm, 1, "axes epsilon"}},
      {"RMSNormalization", {rms, 2, of_norm}},
      {"SimplifiedLayerNormalization", {rms, 2, of_norm}},
      {"com.microsoft.EmbedLayerNormalization", {ImportEmbedNorm, 9, "epsilon mask_index_type", 3}},
      {"com.microsoft.QEmbedLayerNormalization", {ImportQuantisedEmbedNorm, 18, "epsilon", 2}},
      {"com.microsoft.SkipLayerNormalization", {skip(true), 5, "epsilon", 4}},
      {"com.microsoft.SkipSimplifiedLayerNormalization", {skip(false), 4, "epsilon", 4}},
  });
}

}  // namespace rocket::onnx
