// SPDX-License-Identifier: MIT
// ONNX's elementwise operators.
#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/affine.h"

namespace rocket::onnx {
namespace {

using One = Unary::Function;
using Two = Binary::Function;

void ClipToConstants(Call& call, float low, float high) {
  Activation wanted = Activation::kNone;
  if (low == 0 && high >= std::numeric_limits<float>::max()) wanted = Activation::kRelu;
  if (low == 0 && high == 6) wanted = Activation::kRelu6;
  if (low == -1 && high == 1) wanted = Activation::kReluMinus1To1;
  Operator* writer = call.FusableWriter(call.In(0));
  Activation* fused = writer == nullptr ? nullptr : ActivationOf(*writer);
  if (wanted == Activation::kNone || fused == nullptr || *fused != Activation::kNone) {
    return call.Return(Map(call, Unary{One::kClip, low, high}, call.In(0)));
  }
  *fused = wanted;
  call.Return(call.In(0));
}

void ImportClip(Call& call) {
  const auto fixed = [&](size_t index) {
    return !call.Has(index) ||
           (call.In(index).constant && call.In(index).constant->elements() == 1);
  };
  if (call.TypeOf(call.In(0)) == DataType::kFloat32 && fixed(1) && fixed(2)) {
    return ClipToConstants(call, call.Has(1) ? call.Reals(1)[0] : call.Float("min", -HUGE_VALF),
                           call.Has(2) ? call.Reals(2)[0] : call.Float("max", HUGE_VALF));
  }
  // A float could not hold every bound of an integer or a double.
  Value value = call.In(0);
  for (const size_t index : {1, 2}) {
    const char* const attribute = index == 1 ? "min" : "max";
    if (!call.Has(index) && call.Find(attribute) == nullptr) continue;
    const Value bound =
        call.Has(index) ? call.In(index) : Scalar(call, value, call.Float(attribute, 0));
    value =
        Combine(call, index == 1 ? Two::kMaximum : Two::kMinimum, value, call.Reshaped(bound, {}));
  }
  call.Return(value);
}

// Returns null unless `value` is the plain result of a convolution that nothing else sees.
Convolution* FusableConvolution(Call& call, const Value& value) {
  Operator* writer = call.FusableWriter(value);
  auto* conv = writer == nullptr ? nullptr : writer->kind.As<Convolution>();
  return conv != nullptr && conv->activation == Activation::kNone ? conv : nullptr;
}

bool Fold(Call& call, const Value& value, const Affine& affine) {
  Convolution* conv = FusableConvolution(call, value);
  if (conv == nullptr) return false;
  Graph& graph = call.builder().graph();
  const TensorId old = conv->weights;
  call.builder().Spend(graph.tensors[old].bytes() + 4 * affine.scales.size() + 2 * sizeof(Tensor));
  if (!FoldAffine(graph, call.FusableWriter(value)->inputs[0], *conv, affine)) return false;
  // Each convolution has its own copy.
  graph.tensors[old] = graph.tensors[old].Like();
  return true;
}

// Returns false if the four constants of a BatchNormalization cannot become a convolution's.
bool FoldBatchNorm(Call& call) {
  const Value& value = call.In(0);
  for (size_t i = 1; i <= 4; ++i) {
    if (!call.In(i).constant || call.float_type() != DataType::kFloat32) return false;
  }
  Affine affine{call.Reals(1), call.Reals(2)};
  const std::vector<double> means = call.Reals(3), variances = call.Reals(4);
  for (size_t i = 0; i < means.size(); ++i) {
    affine.scales[i] /= std::sqrt(variances[i] + call.Float("epsilon", 1e-5));
    affine.offsets[i] -= means[i] * affine.scales[i];
  }
  if (value.order[1] == value.rank() - 1 && Fold(call, value, affine)) {
    call.Return(value);
    return true;
  }
  const Order order = ChannelsLast(value.rank());
  const TensorId input = call.InOrder(value, order);
  call.builder().Spend(16 * means.size() + 3 * sizeof(Tensor));
  const std::optional<Convolution> conv = AffineConvolution(call.builder().graph(), input, affine);
  if (conv)
    call.Return(call.Apply(*conv, {input}, call.Floats(call.ShapeOf(value), order), order, true));
  return conv.has_value();
}

void ImportBatchNorm(Call& call) {
  const Value& value = call.In(0);
  Require(value.rank() >= 2 && value.real, "its input must be floats with a channel axis");
  Shape by_channel(value.rank() - 1, 1);
  by_channel[0] = call.ShapeOf(value)[1];
  for (size_t i = 1; i <= 4; ++i) {
    const size_t size = call.Held(call.In(i)).elements();
    Require(size == ElementCount(by_channel), "it has {} values for {} channels", size,
            by_channel[0]);
  }
  if (FoldBatchNorm(call)) return;
  const auto parameter = [&](size_t index) {
    return CastTo(call, call.Reshaped(call.In(index), by_channel), call.TypeOf(value));
  };
  const Value variance =
      Combine(call, Two::kAdd, parameter(4), Scalar(call, value, call.Float("epsilon", 1e-5)));
  const Value scale =
      Combine(call, Two::kDivide, parameter(1), Map(call, Unary{One::kSqrt}, variance));
  const Value centred = Combine(call, Two::kSubtract, value, parameter(3));
  const Value scaled = Combine(call, Two::kMultiply, centred, scale);
  call.Return(Combine(call, Two::kAdd, scaled, parameter(2)));
}

Value GeluOf(Call& call) {
  const bool exact = call.Text("approximate", "none") == "none";
  return Map(call, Unary{exact ? One::kGelu : One::kGeluTanh}, call.In(0));
}

Value SwishOf(Call& call) {
  Value value = call.In(0);
  value.exclusive = false;  // It is read twice.
  const float alpha = call.Float("alpha", 1);
  const Value scaled =
      alpha == 1 ? value : Combine(call, Two::kMultiply, value, Scalar(call, value, alpha));
  return Combine(call, Two::kMultiply, value, Map(call, Unary{One::kSigmoid}, scaled));
}

// Any second input is multiplied by the activation of the first.
template <Value (*activation)(Call&)>
void ImportGated(Call& call) {
  const Value gate = activation(call);
  const bool gated = call.node().type.ends_with("GLU");
  call.Return(gated ? Combine(call, Two::kMultiply, gate, call.In(1)) : gate);
}

// Combines all of the node's inputs, from the first to the last.
Value CombineAll(Call& call, Two function) {
  Value value = call.In(0);
  for (size_t i = 1; i < call.inputs(); ++i) value = Combine(call, function, value, call.In(i));
  return value;
}

void ImportMean(Call& call) {
  const Value sum = CombineAll(call, Two::kAdd);
  call.Return(Combine(call, Two::kDivide, sum, Scalar(call, sum, call.inputs())));
}

void ImportMod(Call& call) {
  call.Return(CombineAll(call, call.Integer("fmod", 0) == 0 ? Two::kModulo : Two::kRemainder));
}

void ImportSelu(Call& call) {
  const Unary selu{One::kSelu, call.Float("alpha", 1.67326319), call.Float("gamma", 1.05070102)};
  call.Return(Map(call, selu, call.In(0)));
}

// For integers the result is truncated, as a cast does it.
void ImportShrink(Call& call) {
  const Value value = call.In(0).real ? call.In(0) : CastTo(call, call.In(0), DataType::kFloat64);
  const Unary shrink{One::kShrink, call.Float("lambd", 0.5), call.Float("bias", 0)};
  call.Return(CastTo(call, Map(call, shrink, value), call.TypeOf(call.In(0))));
}

void ImportReciprocal(Call& call) {
  call.Return(Combine(call, Two::kDivide, Scalar(call, call.In(0), 1), call.In(0)));
}

void ImportRelu(Call& call) {
  const Value& value = call.In(0);
  if (value.real) return ClipToConstants(call, 0, HUGE_VALF);
  call.Return(Combine(call, Two::kMaximum, value, Scalar(call, value, 0)));
}

}  // namespace

Value Map(Call& call, const Operator::Kind& kind, const Value& value) {
  const TensorId id = call.InOrder(call.Numeric(value), value.order);
  return call.Apply(kind, {id}, call.Typed(call.TypeOf(value), call.ShapeOf(value), value.order),
                    value.order, value.real);
}

Value Computed(Call& call, const Operator::Kind& kind, const std::vector<Value>& operands) {
  const std::vector<TensorId> ids = Transformed(operands, [&](const Value& value) {
    return call.InOrder(call.Numeric(value), PlainOrder(value.rank()));
  });
  const Shape shape = call.builder().ShapeOf(kind, ids);
  const Order order = PlainOrder(shape.size());
  return call.Apply(kind, ids, call.Typed(call.TypeOf(operands[0]), shape, order), order,
                    operands[0].real);
}

Value Combine(Call& call, Two function, const Value& first, const Value& second) {
  const Value values[] = {call.Numeric(first), call.Numeric(second)};
  Require(call.TypeOf(first) == call.TypeOf(second) || function == Two::kPower,
          "it mixes {} and {}", Name(call.TypeOf(first)), Name(call.TypeOf(second)));
  const Shape shape = BroadcastShape(call.ShapeOf(first), call.ShapeOf(second));
  // The larger variable keeps its order. Between equals, one that is already transposed does.
  const auto weight = [&](const Value& value) {
    return std::tuple(!value.constant, call.Held(value).elements(),
                      !std::ranges::is_sorted(value.order));
  };
  const Value& leader = values[weight(values[1]) > weight(values[0])];
  const Order order = leader.order.size() == shape.size() ? leader.order : PlainOrder(shape.size());
  Operator op{Binary{function}};
  for (const Value& value : values) {
    Shape full = call.ShapeOf(value);
    full.insert(full.begin(), shape.size() - full.size(), 1);
    op.inputs.push_back(call.InOrder(call.Reshaped(value, full), order));
  }
  op.outputs = {leader.id};
  // Scaling the float weights of a product would round them, and whole numbers would not stay so.
  const Convolution* const conv = FusableConvolution(call, leader);
  const bool rounds = conv != nullptr && conv->matrix &&
                      !call.builder()[conv->weights].quantised() && function != Two::kAdd &&
                      function != Two::kSubtract;
  if (conv != nullptr && !rounds && call.ShapeOf(leader) == shape) {
    const std::optional<Affine> affine = AffineOf(call.builder().graph().tensors, op);
    if (affine && Fold(call, leader, *affine)) return leader;
  }
  const bool compares =
      function == Two::kEqual || function == Two::kLess || function == Two::kLessOrEqual;
  Tensor result = call.Typed(call.TypeOf(first), shape, order);
  if (compares) result.type = DataType::kBool;
  return call.Apply(op.kind, op.inputs, std::move(result), order, first.real && !compares);
}

Value Scalar(Call& call, const Value& model, double number) {
  Tensor tensor{"number", call.TypeOf(model)};
  tensor.data = Generate(tensor, [&](size_t) { return number; });
  return ConstantValue(std::move(tensor));
}

void AddArithmetic(Handlers& handlers) {
  const auto unary = [](One function, float alpha = 0, float beta = 0) {
    return [=](Call& call) {
      if (!call.In(0).real && function != One::kAbs && function != One::kNegate &&
          function != One::kSign)
        Fail(ErrorKind::kUnsupported, "its input is {}, not floats", Name(call.TypeOf(call.In(0))));
      call.Return(Map(call, Unary{function, call.Float("alpha", alpha), call.Float("beta", beta)},
                      call.In(0)));
    };
  };
  const auto binary = [](Two function) {
    return [=](Call& call) { call.Return(CombineAll(call, function)); };
  };
  handlers.insert({
      {"Abs", {unary(One::kAbs)}},
      {"Acos", {unary(One::kArcCosine)}},
      {"Acosh", {unary(One::kArcCosh)}},
      {"Add", {binary(Two::kAdd), 2}},
      {"Asin", {unary(One::kArcSine)}},
      {"Asinh", {unary(One::kArcSinh)}},
      {"Atan", {unary(One::kArcTangent)}},
      {"Atanh", {unary(One::kArcTanh)}},
      {"BatchNormalization", {ImportBatchNorm, 5, "epsilon momentum spatial=1 training_mode=0"}},
      {"Ceil", {unary(One::kCeil)}},
      {"Celu", {unary(One::kCelu, 1), 1, "alpha"}},
      {"Clip", {ImportClip, 3, "max min"}},
      {"Cos", {unary(One::kCosine)}},
      {"Cosh", {unary(One::kCosh)}},
      {"Div", {binary(Two::kDivide), 2}},
      {"Elu", {unary(One::kElu, 1), 1, "alpha"}},
      {"Erf", {unary(One::kErf)}},
      {"Exp", {unary(One::kExp)}},
      {"Expm1", {unary(One::kExpm1)}},
      {"Floor", {unary(One::kFloor)}},
      {"GeGLU", {ImportGated<GeluOf>, 2, "approximate=none approximate=tanh"}},
      {"Gelu", {ImportGated<GeluOf>, 1, "approximate=none approximate=tanh"}},
      {"HardSigmoid", {unary(One::kHardSigmoid, 0.2, 0.5), 1, "alpha beta"}},
      {"HardSwish", {unary(One::kHardSwish)}},
      {"LeakyRelu", {unary(One::kLeakyRelu, 0.01), 1, "alpha"}},
      {"Log", {unary(One::kLog)}},
      {"Log1p", {unary(One::kLog1p)}},
      {"Max", {binary(Two::kMaximum), Handler::kAny}},
      {"Mean", {ImportMean, Handler::kAny}},
      {"Min", {binary(Two::kMinimum), Handler::kAny}},
      {"Mish", {unary(One::kMish)}},
      {"Mod", {ImportMod, 2, "fmod=0 fmod=1"}},
      {"Mul", {binary(Two::kMultiply), 2}},
      {"Neg", {unary(One::kNegate)}},
      {"Pow", {binary(Two::kPower), 2}},
      {"PRelu", {binary(Two::kPrelu), 2}},
      {"Reciprocal", {ImportReciprocal}},
      {"Relu", {ImportRelu}},
      {"Round", {unary(One::kRound)}},
      {"Selu", {ImportSelu, 1, "alpha gamma"}},
      {"Shrink", {ImportShrink, 1, "bias lambd"}},
      {"Sigmoid", {unary(One::kSigmoid)}},
      {"Sign", {unary(One::kSign)}},
      {"Sin", {unary(One::kSine)}},
      {"Sinh", {unary(One::kSinh)}},
      {"Softplus", {unary(One::kSoftplus)}},
      {"Softsign", {unary(One::kSoftsign)}},
      {"Sqrt", {unary(One::kSqrt)}},
      {"Sub", {binary(Two::kSubtract), 2}},
      {"Sum", {binary(Two::kAdd), Handler::kAny}},
      {"SwiGLU", {ImportGated<SwishOf>, 2, "alpha"}},
      {"Swish", {ImportGated<SwishOf>, 1, "alpha"}},
      {"Tan", {unary(One::kTangent)}},
      {"Tanh", {unary(One::kTanh)}},
      {"ThresholdedRelu", {unary(One::kThresholdedRelu, 1), 1, "alpha"}},
      {"com.microsoft.Gelu", {ImportGated<GeluOf>}},
  });
}

}  // namespace rocket::onnx
