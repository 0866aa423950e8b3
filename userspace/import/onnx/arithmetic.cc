// SPDX-License-Identifier: MIT
// ONNX's elementwise operators and reductions.
#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/base/error.h"
#include "userspace/graph/affine.h"
#include "userspace/import/onnx/call.h"
#include "userspace/import/onnx/fields.h"

namespace rocket::onnx {
namespace {

using One = Unary::Function;
using Two = Binary::Function;

// Floats for floats, and else the integers of `id`.
Tensor ResultOf(Call& call, TensorId id, bool real, const Shape& shape, const Order& order) {
  return real ? call.Floats(shape, order) : call.Like(id, shape, order);
}

Activation* ActivationOf(Operator& op) {
  return std::visit(
      [](auto& kind) -> Activation* {
        if constexpr (requires { kind.activation; }) return &kind.activation;
        return nullptr;
      },
      op.kind);
}

void Clip(Call& call, float least, float most) {
  const Activation wanted = least == 0 && most >= std::numeric_limits<float>::max()
                                ? Activation::kRelu
                            : least == 0 && most == 6  ? Activation::kRelu6
                            : least == -1 && most == 1 ? Activation::kReluMinus1To1
                                                       : Activation::kNone;
  Operator* writer = call.OpenWriter(call.In(0));
  Activation* fused = writer == nullptr ? nullptr : ActivationOf(*writer);
  if (wanted == Activation::kNone || fused == nullptr || *fused != Activation::kNone) {
    return call.Return(Map(call, Unary{One::kClip, least, most}, call.In(0)));
  }
  *fused = wanted;
  call.Return(call.In(0));
}

// Null unless `value` is the plain result of a convolution that nothing else sees.
Convolution* OpenConvolution(Call& call, const Value& value) {
  Operator* writer = call.OpenWriter(value);
  auto* conv = writer == nullptr ? nullptr : std::get_if<Convolution>(&writer->kind);
  return conv != nullptr && conv->activation == Activation::kNone ? conv : nullptr;
}

bool Fold(Call& call, const Value& value, const Affine& affine) {
  Convolution* conv = OpenConvolution(call, value);
  if (conv == nullptr) return false;
  Graph& graph = call.builder().graph();
  const TensorId old = conv->weights;
  call.builder().Spend(graph.tensors[old].bytes() + 4 * affine.scales.size() + 2 * sizeof(Tensor));
  if (!FoldAffine(graph, call.OpenWriter(value)->inputs[0], *conv, affine)) return false;
  // Each convolution has its own copy.
  graph.tensors[old] = graph.tensors[old].Like();
  return true;
}

void Normalise(Call& call) {
  const Value& value = call.In(0);
  Require(value.rank() >= 2 && value.real, "its input must be floats with a channel axis");
  if (call.Integer("training_mode", 0) != 0)
    Fail(ErrorKind::kUnsupported, "it is in training mode");
  const size_t channels = call.ShapeOf(value)[1];
  Affine affine{call.Reals(1), call.Reals(2)};
  const std::vector<double> means = call.Reals(3), variances = call.Reals(4);
  for (const size_t size :
       {affine.scales.size(), affine.offsets.size(), means.size(), variances.size()}) {
    Require(size == channels, "it has {} values for {} channels", size, channels);
  }
  for (size_t i = 0; i < channels; ++i) {
    affine.scales[i] /= std::sqrt(variances[i] + call.Float("epsilon", 1e-5));
    affine.offsets[i] -= means[i] * affine.scales[i];
  }
  const Order order = ChannelsLast(value.rank());
  if (value.order[1] == value.rank() - 1 && Fold(call, value, affine)) return call.Return(value);
  const TensorId input = call.Laid(value, order);
  call.builder().Spend(16 * channels + 3 * sizeof(Tensor));
  const std::optional<Convolution> conv = AffineConvolution(call.builder().graph(), input, affine);
  if (!conv) Fail(ErrorKind::kUnsupported, "its offsets are too large for its input's scale");
  call.Return(call.Apply(*conv, {input}, call.Floats(call.ShapeOf(value), order), order, true));
}

struct Reduced {
  std::vector<int> held_axes;
  Shape shape;
  Order order;
};

Reduced ReduceAxes(Call& call, const Value& value, const std::vector<int64_t>& listed) {
  std::set<int> held;
  for (const int64_t axis : listed) held.insert(value.order[ResolveAxis(axis, value.rank())]);
  Reduced result{{held.begin(), held.end()}};
  const bool keeps = call.Integer("keepdims", 1) != 0;
  for (const int axis : value.order) {
    if (held.contains(axis) && !keeps) continue;
    result.shape.push_back(held.contains(axis) ? 1 : call.Held(value).shape[axis]);
    result.order.push_back(axis -
                           (keeps ? 0 : std::distance(held.begin(), held.lower_bound(axis))));
  }
  return result;
}

// Without a list, over every axis from `first` on.
Value Reduction(Call& call, const Value& argument, Reduce::Function function, int first) {
  Value value = call.Numeric(argument);
  std::vector<int64_t> axes = call.List("axes", 1);
  if (axes.empty() && call.Integer("noop_with_empty_axes", 0) != 0) return value;
  if (axes.empty()) {
    for (int axis = first; axis < value.rank(); ++axis) axes.push_back(axis);
  }
  const Reduced reduced = ReduceAxes(call, value, axes);
  const TensorId id = call.Laid(value, value.order);
  return call.Apply(Reduce{function, reduced.held_axes}, {id},
                    ResultOf(call, id, value.real, reduced.shape, reduced.order), reduced.order,
                    value.real);
}

void FindLargest(Call& call) {
  if (call.Integer("select_last_index", 0) != 0)
    Fail(ErrorKind::kUnsupported, "select_last_index is not supported");
  const Value& value = call.In(0);
  const Reduced reduced = ReduceAxes(call, value, {call.Integer("axis", 0)});
  Tensor output = call.Floats(reduced.shape, reduced.order);
  output.type = DataType::kInt64;
  call.Return(call.Apply(ArgMax{reduced.held_axes[0]}, {call.Laid(value, value.order)}, output,
                         reduced.order, false));
}

Value Normalised(Call& call) {
  Value value = call.In(0);
  const Shape shape = call.ShapeOf(value);
  const bool old = call.context().opset < 13 && call.Integer("opset", 0) < 13;
  int axis = ResolveAxis(call.Integer("axis", old ? 1 : -1), value.rank());
  // Older operator sets take all the later axes together.
  const int rest = Product(std::span(shape).subspan(axis));
  if (old && rest != shape[axis]) {
    value = call.Reshaped(value, {static_cast<int>(Product(shape) / rest), rest});
    axis = 1;
  }
  const int held = value.order[axis];
  return call.Reshaped(Map(call, Softmax{1, held + 1 == value.rank() ? -1 : held}, value), shape);
}

void ChangeType(Call& call) {
  const Value& value = call.In(0);
  const int64_t wanted = call.Integer("to", 0);
  const DataType type = ImportType(wanted);
  if (wanted == schema::TensorProto::DataType::kBool) {
    const Value zeros = Combine(call, Two::kEqual, value, Scalar(value, 0));
    return call.Return(Combine(call, Two::kEqual, zeros, Scalar(zeros, 0)));
  }
  const bool real = type == DataType::kFloat32;
  if (value.real ? real : call.Held(value).type == type) return call.Return(value);
  const Value source = value.real && call.Held(value).type != DataType::kFloat32
                           ? Map(call, Convert{}, value)
                           : value;
  Tensor output = call.Floats(call.ShapeOf(source), source.order);
  output.type = type;
  call.Return(call.Apply(Cast{}, {call.Laid(source, source.order)}, output, source.order, real));
}

}  // namespace

Value Map(Call& call, const Operator::Kind& kind, const Value& argument) {
  const Value value = call.Numeric(argument);
  const TensorId id = call.Laid(value, value.order);
  return call.Apply(kind, {id}, ResultOf(call, id, value.real, call.ShapeOf(value), value.order),
                    value.order, value.real);
}

Value Combine(Call& call, Two function, const Value& first, const Value& second) {
  const Value values[] = {call.Numeric(first), call.Numeric(second)};
  Require(first.real == second.real || function == Two::kPower, "it mixes floats and integers");
  const Shape shape = BroadcastShape(call.ShapeOf(first), call.ShapeOf(second));
  // The larger variable stays as it lies. Of two alike, one that a layer has moved does.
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
    op.inputs.push_back(call.Laid(call.Reshaped(value, full), order));
  }
  op.output = leader.id;
  if (OpenConvolution(call, leader) != nullptr && call.ShapeOf(leader) == shape) {
    const std::optional<Affine> affine = AffineOf(call.builder().graph().tensors, op);
    if (affine && Fold(call, leader, *affine)) return leader;
  }
  const bool compares =
      function == Two::kEqual || function == Two::kLess || function == Two::kLessOrEqual;
  Tensor result = ResultOf(call, op.inputs[0], first.real, shape, order);
  if (compares) result = {result.name, DataType::kUint8, result.shape};
  return call.Apply(op.kind, op.inputs, std::move(result), order, first.real && !compares);
}

Value Scalar(const Value& model, double number) {
  Tensor tensor{"number", model.real ? DataType::kFloat32 : DataType::kInt64};
  tensor.data.resize(tensor.bytes());
  StoreReal(tensor, tensor.data, 0, number);
  return ConstantValue(std::move(tensor));
}

void AddArithmetic(Handlers& handlers) {
  const auto unary = [](One function, float alpha = 0, float beta = 0) {
    return [=](Call& call) {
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
    return [=](Call& call) { call.Return(Reduction(call, call.In(0), function, first)); };
  };
  handlers.insert({
      {"Abs", unary(One::kAbs)},
      {"Add", binary(Two::kAdd)},
      {"ArgMax", FindLargest},
      {"BatchNormalization", Normalise},
      {"Cast", ChangeType},
      {"Clip",
       [](Call& call) {
         Clip(call, call.Has(1) ? call.Reals(1)[0] : call.Float("min", -HUGE_VALF),
              call.Has(2) ? call.Reals(2)[0] : call.Float("max", HUGE_VALF));
       }},
      {"Cos", unary(One::kCosine)},
      {"Div", binary(Two::kDivide)},
      {"Elu", unary(One::kElu, 1)},
      {"Erf", unary(One::kErf)},
      {"Exp", unary(One::kExp)},
      {"Floor", unary(One::kFloor)},
      {"Gelu",
       [](Call& call) {
         const bool exact = call.Text("approximate", "none") == "none";
         call.Return(Map(call, Unary{exact ? One::kGelu : One::kGeluTanh}, call.In(0)));
       }},
      {"GlobalAveragePool", reduce(Reduce::Function::kMean, 2)},
      {"GlobalMaxPool", reduce(Reduce::Function::kMaximum, 2)},
      {"HardSigmoid", unary(One::kHardSigmoid, 0.2, 0.5)},
      {"HardSwish", unary(One::kHardSwish)},
      {"LeakyRelu", unary(One::kLeakyRelu, 0.01)},
      {"Log", unary(One::kLog)},
      {"Max", binary(Two::kMaximum)},
      {"Min", binary(Two::kMinimum)},
      {"Mish", unary(One::kMish)},
      {"Mul", binary(Two::kMultiply)},
      {"Neg", unary(One::kNegate)},
      {"Pow", binary(Two::kPower)},
      {"PRelu", binary(Two::kPrelu)},
      {"Reciprocal",
       [](Call& call) {
         call.Return(Combine(call, Two::kDivide, Scalar(call.In(0), 1), call.In(0)));
       }},
      {"ReduceL2",
       [](Call& call) {
         const Value squares = Combine(call, Two::kMultiply, call.In(0), call.In(0));
         call.Return(
             Map(call, Unary{One::kSqrt}, Reduction(call, squares, Reduce::Function::kSum, 0)));
       }},
      {"ReduceMax", reduce(Reduce::Function::kMaximum)},
      {"ReduceMean", reduce(Reduce::Function::kMean)},
      {"ReduceMin", reduce(Reduce::Function::kMinimum)},
      {"ReduceSum", reduce(Reduce::Function::kSum)},
      {"Relu", [](Call& call) { Clip(call, 0, HUGE_VALF); }},
      {"Sigmoid", unary(One::kSigmoid)},
      {"Sin", unary(One::kSine)},
      {"Softmax", [](Call& call) { call.Return(Normalised(call)); }},
      {"Softplus", unary(One::kSoftplus)},
      {"Sqrt", unary(One::kSqrt)},
      {"Sub", binary(Two::kSubtract)},
      {"Sum", binary(Two::kAdd)},
      {"Tanh", unary(One::kTanh)},
  });
}

}  // namespace rocket::onnx
