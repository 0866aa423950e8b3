// SPDX-License-Identifier: MIT
// TFLite's elementwise operators, conversions and reductions.
#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/frontends/tflite/call.h"
#include "userspace/ir/ops/numeric.h"

namespace rocket::tflite {
namespace {

using One = Unary::Function;
using Two = Binary::Function;

void ImportBinary(Call& call, Two function) {
  const bool picks = function == Two::kMaximum || function == Two::kMinimum;
  if ((function == Two::kFloorDivide || function == Two::kModulo) && call.In(0).quantised())
    Fail(ErrorKind::kUnsupported, "it is quantised");
  call.RequireOutputType(call.Id(1));
  call.Emit(Binary{function, call.options().activation},
            {picks ? call.Stored(0) : call.Id(0), picks ? call.Stored(1) : call.Id(1)});
}

void ImportAddN(Call& call) {
  TensorId sum = call.Real(0);
  for (size_t i = 1; i < call.node().inputs.size(); ++i)
    sum = call.Step(Binary{Two::kAdd}, {sum, call.Real(i)});
  call.RequireOutputType(call.Id(0));
  if (call.In(0).quantised()) return call.EmitAnyType(Convert{}, {sum});
  call.Return(sum);
}

void ImportComparison(Call& call, Two function, bool swapped) {
  call.EmitAnyType(Binary{function}, {call.Id(swapped), call.Id(!swapped)});
}

void EmitNot(Call& call, TensorId condition) {
  call.Emit(Binary{Two::kEqual}, {condition, call.Scalar(DataType::kBool, 0)});
}

void ImportNotEqual(Call& call) {
  EmitNot(call, call.Step(Binary{Two::kEqual}, {call.Id(0), call.Id(1)}, DataType::kBool));
}

void ImportSelect(Call& call) {
  TensorId condition = call.Id(0);
  // The first form of the operator lets a list of conditions choose among the first axis.
  if (call.code() == Builtin::SELECT && call.In(0).rank() == 1 && call.In(1).rank() > 1) {
    Shape shape = call.In(0).shape;
    shape.resize(call.In(1).rank(), 1);
    condition = call.builder().Reshaped(condition, shape);
  }
  call.EmitAnyType(Where{}, {condition, call.Stored(1), call.Stored(2)});
}

void ImportSquare(Call& call) { call.Emit(Binary{Two::kMultiply}, {call.Id(0), call.Id(0)}); }

void ImportGelu(Call& call) {
  call.Map(Unary{call.options().approximate ? One::kGeluTanh : One::kGelu});
}

void ImportCast(Call& call) {
  TensorId input = call.Id(0);
  const DataType type = call.Out({}).type;
  if (call.node().inputs[0].step != 0 || IsSixteenBit(call.node().outputs[0]))
    Fail(ErrorKind::kUnsupported, "it casts a quantised int16");
  // A float saturates, where an integer wraps around.
  if (IsFloat(call.In(0).type) && IsEightBit(type))
    input =
        call.Step(Unary{One::kClip, 1.0f * RangeOf(type).min, 1.0f * RangeOf(type).max}, {input});
  if (call.node().outputs[0].type != DataType::kFloat16) return call.EmitAnyType(Cast{}, {input});
  call.Emit(Unary{One::kRoundToHalf}, {call.Step(Cast{}, {input}, type)});
}

void ImportQuantize(Call& call) {
  for (const Tensor& tensor : {call.In(0), call.Out({})}) RequireReal(tensor);
  call.EmitAnyType(Convert{}, {call.Id(0)});
}

// This also serves DENSIFY. Sparse and float16 constants were expanded as they were read.
void ImportDequantize(Call& call) {
  const bool constant = call.IsConstant(0);
  if (constant && (call.code() == Builtin::DENSIFY || IsFloat(call.In(0).type))) {
    call.RequireOutputType(call.Id(0));
    return call.Return(call.Id(0));
  }
  Require(call.code() != Builtin::DENSIFY, "its input is no constant");
  const TensorId input = call.Id(0);
  call.EmitAnyType(
      Convert{},
      {constant ? call.builder().Add(Dequantised(call[input], call.ScaleAxis(0))) : input});
}

void ImportReduce(Call& call, Reduce::Function function) {
  std::set<int> axes;
  for (const int64_t axis : call.IntegersOf(1)) axes.insert(ResolveAxis(axis, call.In(0).rank()));
  const Reduce reduce{function, {axes.begin(), axes.end()}};
  // The format does not say what nothing reduces to, and LiteRT's answers vary with the type.
  for (const int axis : axes) Require(call.In(0).shape[axis] > 0, "it reduces an empty axis");
  if (call.options().keeps_dimensions || axes.empty()) return call.Map(reduce);
  call.Emit(reduce, {call.Id(0)}, Squeezed(call.In(0).shape, {axes.begin(), axes.end()}));
}

void ImportCumulativeSum(Call& call) {
  const auto& own = call.Own<CumulativeOptions>();
  const int axis = ResolveAxis(call.IntegersOf(1, 1)[0], call.In(0).rank());
  call.Map(Cumulative{Reduce::Function::kSum, axis, own.exclusive(), own.reverse()});
}

void ImportArgMax(Call& call) {
  const int axis = ResolveAxis(call.IntegersOf(1, 1)[0], call.In(0).rank());
  call.Return(call.builder().Append(ArgMax{axis, call.code() == Builtin::ARG_MIN}, {call.Id(0)},
                                    call.Out(Squeezed(call.In(0).shape, {axis}))));
}

void ImportTopK(Call& call) {
  call.Emit(TopK{.axis = call.In(0).rank() - 1,
                 .k = ToSize(call.IntegersOf(1, 1)[0]),
                 .nan_is_largest = false},
            {call.Stored(0)});
}

// As in LiteRT, a row counts as having some least length, so that a row of zeros stays so.
void ImportL2Normalization(Call& call) {
  constexpr float kLeastLength = 1e-6;
  if (call.Own<L2NormOptions>().activation() != ActivationType::NONE)
    Fail(ErrorKind::kUnsupported, "a fused activation is not supported");
  RequireReal(call.In(0));
  const TensorId x = call.Real(0), squares = call.Step(Binary{Two::kMultiply}, {x, x});
  const TensorId sum =
      call.Step(Reduce{Reduce::Function::kSum, {call.In(0).rank() - 1}}, {squares});
  const TensorId length = call.Step(Unary{One::kSqrt}, {sum});
  call.RequireOutputType(call.Id(0));
  call.EmitAnyType(Binary{Two::kDivide},
                   {x, call.Step(Unary{One::kClip, kLeastLength, HUGE_VALF}, {length})});
}

void ImportLogSoftmax(Call& call) {
  RequireReal(call.In(0));
  const std::vector<int> last = {call.In(0).rank() - 1};
  const TensorId x = call.Real(0),
                 largest = call.Step(Reduce{Reduce::Function::kMaximum, last}, {x});
  const TensorId shifted = call.Step(Binary{Two::kSubtract}, {x, largest});
  const TensorId sum =
      call.Step(Reduce{Reduce::Function::kSum, last}, {call.Step(Unary{One::kExp}, {shifted})});
  call.RequireOutputType(call.Id(0));
  call.EmitAnyType(Binary{Two::kSubtract}, {shifted, call.Step(Unary{One::kLog}, {sum})});
}

}  // namespace

void AddArithmetic(Handlers& handlers) {
  const auto unary = [](const Unary& kind) { return [=](Call& call) { call.Map(kind); }; };
  const auto binary = [](Two function) {
    return [=](Call& call) { ImportBinary(call, function); };
  };
  const auto compare = [](Two function, bool swapped = false) {
    return [=](Call& call) { ImportComparison(call, function, swapped); };
  };
  const auto reduce = [](Reduce::Function function) {
    return [=](Call& call) { ImportReduce(call, function); };
  };
  // clang-format off
  handlers.builtin.insert({
      {Builtin::ABS, {5, 1, unary({One::kAbs})}},
      {Builtin::ADD, {6, 2, binary(Two::kAdd)}},
      {Builtin::ADD_N, {1, Handler::kAny, ImportAddN}},
      {Builtin::ARG_MAX, {3, 2, ImportArgMax}},
      {Builtin::ARG_MIN, {3, 2, ImportArgMax}},
      {Builtin::ATAN2, {1, 2, binary(Two::kArcTangent2)}},
      {Builtin::BITWISE_XOR, {1, 2, binary(Two::kBitXor)}},
      {Builtin::CAST, {10, 1, ImportCast}},
      {Builtin::CEIL, {1, 1, unary({One::kCeil})}},
      {Builtin::COS, {2, 1, unary({One::kCosine})}},
      {Builtin::CUMSUM, {1, 2, ImportCumulativeSum}},
      {Builtin::DENSIFY, {1, 1, ImportDequantize}},
      {Builtin::DEQUANTIZE, {10, 1, ImportDequantize}},
      {Builtin::DIV, {2, 2, binary(Two::kDivide)}},
      {Builtin::ELU, {1, 1, unary({One::kElu, 1})}},
      {Builtin::EQUAL, {5, 2, compare(Two::kEqual)}},
      {Builtin::EXP, {2, 1, unary({One::kExp})}},
      {Builtin::FLOOR, {1, 1, unary({One::kFloor})}},
      {Builtin::FLOOR_DIV, {3, 2, binary(Two::kFloorDivide)}},
      {Builtin::FLOOR_MOD, {2, 2, binary(Two::kModulo)}},
      {Builtin::GELU, {3, 1, ImportGelu}},
      {Builtin::GREATER, {3, 2, compare(Two::kLess, true)}},
      {Builtin::GREATER_EQUAL, {3, 2, compare(Two::kLessOrEqual, true)}},
      {Builtin::HARD_SWISH, {1, 1, unary({One::kHardSwish})}},
      {Builtin::L2_NORMALIZATION, {2, 1, ImportL2Normalization}},
      {Builtin::LEAKY_RELU, {2, 1, [](Call& call) { call.Map(Unary{One::kLeakyRelu, call.options().factor}); }}},
      {Builtin::LESS, {3, 2, compare(Two::kLess)}},
      {Builtin::LESS_EQUAL, {2, 2, compare(Two::kLessOrEqual)}},
      {Builtin::LOG, {2, 1, unary({One::kLog})}},
      {Builtin::LOGICAL_AND, {1, 2, binary(Two::kMinimum)}},
      {Builtin::LOGICAL_NOT, {1, 1, [](Call& call) { EmitNot(call, call.Id(0)); }}},
      {Builtin::LOGICAL_OR, {1, 2, binary(Two::kMaximum)}},
      {Builtin::LOGISTIC, {3, 1, unary({One::kSigmoid})}},
      {Builtin::LOG_SOFTMAX, {2, 1, ImportLogSoftmax}},
      {Builtin::MAXIMUM, {4, 2, binary(Two::kMaximum)}},
      {Builtin::MEAN, {3, 2, reduce(Reduce::Function::kMean)}},
      {Builtin::MINIMUM, {4, 2, binary(Two::kMinimum)}},
      {Builtin::MUL, {8, 2, binary(Two::kMultiply)}},
      {Builtin::NEG, {1, 1, unary({One::kNegate})}},
      {Builtin::NOT_EQUAL, {4, 2, ImportNotEqual}},
      {Builtin::POW, {1, 2, binary(Two::kPower)}},
      {Builtin::PRELU, {1, 2, binary(Two::kPrelu)}},
      {Builtin::QUANTIZE, {6, 1, ImportQuantize}},
      {Builtin::REDUCE_ALL, {1, 2, reduce(Reduce::Function::kMinimum)}},
      {Builtin::REDUCE_ANY, {1, 2, reduce(Reduce::Function::kMaximum)}},
      {Builtin::REDUCE_MAX, {3, 2, reduce(Reduce::Function::kMaximum)}},
      {Builtin::REDUCE_MIN, {3, 2, reduce(Reduce::Function::kMinimum)}},
      {Builtin::REDUCE_PROD, {2, 2, reduce(Reduce::Function::kProduct)}},
      {Builtin::RELU, {3, 1, unary({One::kClip, 0, HUGE_VALF})}},
      {Builtin::RELU6, {3, 1, unary({One::kClip, 0, 6})}},
      {Builtin::RELU_0_TO_1, {1, 1, unary({One::kClip, 0, 1})}},
      {Builtin::RELU_N1_TO_1, {1, 1, unary({One::kClip, -1, 1})}},
      {Builtin::ROUND, {1, 1, unary({One::kRound})}},
      {Builtin::RSQRT, {3, 1, unary({One::kRsqrt})}},
      {Builtin::SELECT, {4, 3, ImportSelect}},
      {Builtin::SELECT_V2, {2, 3, ImportSelect}},
      {Builtin::SIGN, {2, 1, unary({One::kSign})}},
      {Builtin::SIN, {2, 1, unary({One::kSine})}},
      {Builtin::SOFTMAX, {4, 1, [](Call& call) { call.Map(Softmax{call.options().factor}); }}},
      {Builtin::SQRT, {2, 1, unary({One::kSqrt})}},
      {Builtin::SQUARE, {1, 1, ImportSquare}},
      {Builtin::SQUARED_DIFFERENCE, {2, 2, binary(Two::kSquaredDifference)}},
      {Builtin::SUB, {5, 2, binary(Two::kSubtract)}},
      {Builtin::SUM, {2, 2, reduce(Reduce::Function::kSum)}},
      {Builtin::TANH, {3, 1, unary({One::kTanh})}},
      {Builtin::TOPK_V2, {3, 2, ImportTopK}},
  });
  // clang-format on
}

}  // namespace rocket::tflite
