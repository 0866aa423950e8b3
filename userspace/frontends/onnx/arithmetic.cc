// SPDX-License-Identifier: MIT
// ONNX's elementwise operators and reductions.
#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/ir/affine.h"

namespace rocket::onnx {
namespace {

using One = Unary::Function;
using Two = Binary::Function;

// Describes an output of the type that ONNX sees in `model`.
Tensor ResultOf(Call& call, const Value& model, const Shape& shape, const Order& order) {
  Tensor result = call.Floats(shape, order);
  result.type = call.TypeOf(model);
  return result;
}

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

struct Reduction {
  std::vector<int> held_axes;
  Shape shape;
  Order order;
};

Reduction ReduceAxes(Call& call, const Value& value, const std::vector<int64_t>& listed,
                     bool keeps) {
  std::set<int> held;
  for (const int64_t axis : listed) held.insert(value.order[ResolveAxis(axis, value.rank())]);
  Reduction result{{held.begin(), held.end()}};
  for (const int axis : value.order) {
    if (held.contains(axis) && !keeps) continue;
    result.shape.push_back(held.contains(axis) ? 1 : call.Held(value).shape[axis]);
    result.order.push_back(axis -
                           (keeps ? 0 : std::distance(held.begin(), held.lower_bound(axis))));
  }
  return result;
}

// If the node lists no axes, this reduces over every axis from `first` on.
Value ReducedAsAsked(Call& call, const Value& value, Reduce::Function function, int first) {
  std::vector<int64_t> axes = call.List("axes", 1);
  if (axes.empty() && call.Integer("noop_with_empty_axes", 0) != 0) return value;
  if (axes.empty()) {
    for (int axis = first; axis < value.rank(); ++axis) axes.push_back(axis);
  }
  return Reduced(call, function, value, axes, call.Integer("keepdims", 1) != 0);
}

void ImportReduceL2(Call& call) {
  // The squares of integers must not wrap around.
  const Value value = call.In(0).real ? call.In(0) : CastTo(call, call.In(0), DataType::kFloat64);
  const Value squares = Combine(call, Two::kMultiply, value, value);
  const Value sum = ReducedAsAsked(call, squares, Reduce::Function::kSum, 0);
  call.Return(CastTo(call, Map(call, Unary{One::kSqrt}, sum), call.TypeOf(call.In(0))));
}

void ImportArgMax(Call& call) {
  const Value& value = call.In(0);
  const Reduction reduced =
      ReduceAxes(call, value, {call.Integer("axis", 0)}, call.Integer("keepdims", 1) != 0);
  Tensor output = call.Floats(reduced.shape, reduced.order);
  output.type = DataType::kInt64;
  call.Return(call.Apply(ArgMax{reduced.held_axes[0]}, {call.InOrder(value, value.order)}, output,
                         reduced.order, false));
}

// The results are always sorted, which is one of the orders that sorted=0 allows.
void ImportTopK(Call& call) {
  const Value& value = call.In(0);
  const std::vector<int64_t> k = call.List("k", 1);
  Require(k.size() == 1, "its k is not one integer");
  const TopK top{value.order[ResolveAxis(call.Integer("axis", -1), value.rank())], ToSize(k[0]),
                 call.Integer("largest", 1) != 0};
  const TensorId input = call.InOrder(value, value.order);
  Tensor values = call.Like(input, {}, {});
  values.shape = call.builder().ShapeOf(top, {input});
  const Tensor indices{values.name + "/indices", DataType::kInt64, values.shape};
  const std::vector<TensorId> ids = call.builder().AppendMany(top, {input}, {values, indices});
  call.Return(call.Wrap(ids[0], value.order, value.real));
  call.Return(call.Wrap(ids[1], value.order, false));
}

void ImportSoftmax(Call& call) {
  Value value = call.In(0);
  const Shape shape = call.ShapeOf(value);
  // QLinearSoftmax names the operator set whose Softmax it means.
  const bool old = call.Integer("opset", call.context().opset) < 13;
  const int usual_axis = old && call.Find("opset") == nullptr ? 1 : -1;
  int axis = ResolveAxis(call.Integer("axis", usual_axis), value.rank());
  // Older operator sets take all the later axes together.
  if (const Shape matrix = Flattened(shape, axis); old && matrix[1] != shape[axis]) {
    value = call.Reshaped(value, matrix);
    axis = 1;
  }
  const int held = value.order[axis];
  const Softmax softmax{1, held + 1 == value.rank() ? -1 : held};
  call.Return(call.Reshaped(Map(call, softmax, value), shape));
}

void ImportGelu(Call& call) {
  const bool exact = call.Text("approximate", "none") == "none";
  call.Return(Map(call, Unary{exact ? One::kGelu : One::kGeluTanh}, call.In(0)));
}

void ImportReciprocal(Call& call) {
  call.Return(Combine(call, Two::kDivide, Scalar(call, call.In(0), 1), call.In(0)));
}

void ImportRelu(Call& call) {
  const Value& value = call.In(0);
  if (value.real) return ClipToConstants(call, 0, HUGE_VALF);
  call.Return(Combine(call, Two::kMaximum, value, Scalar(call, value, 0)));
}

void ImportCast(Call& call) {
  const int64_t wanted = call.Integer("to", 0);
  const Value value = CastTo(call, call.In(0), ImportType(wanted));
  const bool half = Is(wanted, schema::DataType::kFloat16);
  call.Return(half ? Map(call, Unary{One::kRoundToHalf}, value) : value);
}

}  // namespace

Value CastTo(Call& call, const Value& value, DataType type) {
  if (call.TypeOf(value) == type) return value;
  const Value source =
      value.real && !IsFloat(call.Held(value).type) ? Map(call, Convert{}, value) : value;
  Tensor output = call.Floats(call.ShapeOf(source), source.order);
  output.type = type;
  return call.Apply(Cast{}, {call.InOrder(source, source.order)}, output, source.order,
                    IsFloat(type));
}

Value Reduced(Call& call, Reduce::Function function, const Value& value,
              const std::vector<int64_t>& axes, bool keeps) {
  const Reduction reduced = ReduceAxes(call, value, axes, keeps);
  return call.Apply(Reduce{function, reduced.held_axes},
                    {call.InOrder(call.Numeric(value), value.order)},
                    ResultOf(call, value, reduced.shape, reduced.order), reduced.order, value.real);
}

Value Map(Call& call, const Operator::Kind& kind, const Value& value) {
  const TensorId id = call.InOrder(call.Numeric(value), value.order);
  return call.Apply(kind, {id}, ResultOf(call, value, call.ShapeOf(value), value.order),
                    value.order, value.real);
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
  Tensor result = ResultOf(call, first, shape, order);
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
      if (!call.In(0).real && function != One::kAbs && function != One::kNegate)
        Fail(ErrorKind::kUnsupported, "its input is {}, not floats", Name(call.TypeOf(call.In(0))));
      call.Return(Map(call, Unary{function, call.Float("alpha", alpha), call.Float("beta", beta)},
                      call.In(0)));
    };
  };
  const auto binary = [](Two function) {
    return [=](Call& call) {
      Value value = call.In(0);
      for (size_t i = 1; i < call.inputs(); ++i) value = Combine(call, function, value, call.In(i));
      call.Return(value);
    };
  };
  const auto reduce = [](Reduce::Function function, int first = 0) {
    return [=](Call& call) { call.Return(ReducedAsAsked(call, call.In(0), function, first)); };
  };
  const char* const of_reduction = "axes keepdims noop_with_empty_axes";
  handlers.insert({
      {"Abs", {unary(One::kAbs)}},
      {"Add", {binary(Two::kAdd), 2}},
      {"ArgMax", {ImportArgMax, 1, "axis keepdims select_last_index=0"}},
      {"BatchNormalization", {ImportBatchNorm, 5, "epsilon momentum spatial=1 training_mode=0"}},
      {"Cast", {ImportCast, 1, "round_mode saturate to"}},
      {"Clip", {ImportClip, 3, "max min"}},
      {"Cos", {unary(One::kCosine)}},
      {"Div", {binary(Two::kDivide), 2}},
      {"Elu", {unary(One::kElu, 1), 1, "alpha"}},
      {"Erf", {unary(One::kErf)}},
      {"Exp", {unary(One::kExp)}},
      {"Floor", {unary(One::kFloor)}},
      {"Gelu", {ImportGelu, 1, "approximate=none approximate=tanh"}},
      {"GlobalAveragePool", {reduce(Reduce::Function::kMean, 2)}},
      {"GlobalMaxPool", {reduce(Reduce::Function::kMaximum, 2)}},
      {"HardSigmoid", {unary(One::kHardSigmoid, 0.2, 0.5), 1, "alpha beta"}},
      {"HardSwish", {unary(One::kHardSwish)}},
      {"LeakyRelu", {unary(One::kLeakyRelu, 0.01), 1, "alpha"}},
      {"Log", {unary(One::kLog)}},
      {"Max", {binary(Two::kMaximum), Handler::kAny}},
      {"Min", {binary(Two::kMinimum), Handler::kAny}},
      {"Mish", {unary(One::kMish)}},
      {"Mul", {binary(Two::kMultiply), 2}},
      {"Neg", {unary(One::kNegate)}},
      {"Pow", {binary(Two::kPower), 2}},
      {"PRelu", {binary(Two::kPrelu), 2}},
      {"Reciprocal", {ImportReciprocal}},
      {"ReduceL2", {ImportReduceL2, 2, of_reduction}},
      {"ReduceMax", {reduce(Reduce::Function::kMaximum), 2, of_reduction}},
      {"ReduceMean", {reduce(Reduce::Function::kMean), 2, of_reduction}},
      {"ReduceMin", {reduce(Reduce::Function::kMinimum), 2, of_reduction}},
      {"ReduceSum", {reduce(Reduce::Function::kSum), 2, of_reduction}},
      {"Relu", {ImportRelu}},
      {"Sigmoid", {unary(One::kSigmoid)}},
      {"Sin", {unary(One::kSine)}},
      {"Softmax", {ImportSoftmax, 1, "axis"}},
      {"Softplus", {unary(One::kSoftplus)}},
      {"Sqrt", {unary(One::kSqrt)}},
      {"Sub", {binary(Two::kSubtract), 2}},
      {"Sum", {binary(Two::kAdd), Handler::kAny}},
      {"Tanh", {unary(One::kTanh)}},
      {"TopK", {ImportTopK, 2, "axis k largest sorted", 2}},
      {"com.microsoft.Gelu", {ImportGelu}},
  });
}

}  // namespace rocket::onnx
