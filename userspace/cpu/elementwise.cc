// SPDX-License-Identifier: MIT
// Functions of one, two or three tensors, element by element.
#include <functional>
#include <optional>

#include "userspace/cpu/compute.h"
#include "userspace/cpu/walk.h"

namespace rocket::cpu {
namespace {

using One = Unary::Function;
using Two = Binary::Function;

constexpr std::pair<One, simd::Function> kVectorFunctions[] = {
    {One::kAbs, simd::Function::kAbs},
    {One::kCeil, simd::Function::kCeil},
    {One::kClip, simd::Function::kClip},
    {One::kCosine, simd::Function::kCosine},
    {One::kElu, simd::Function::kElu},
    {One::kErf, simd::Function::kErf},
    {One::kExp, simd::Function::kExp},
    {One::kFloor, simd::Function::kFloor},
    {One::kGelu, simd::Function::kGelu},
    {One::kGeluTanh, simd::Function::kGeluTanh},
    {One::kHardSigmoid, simd::Function::kHardSigmoid},
    {One::kHardSwish, simd::Function::kHardSwish},
    {One::kLeakyRelu, simd::Function::kLeakyRelu},
    {One::kLog, simd::Function::kLog},
    {One::kMish, simd::Function::kMish},
    {One::kNegate, simd::Function::kNegate},
    {One::kRound, simd::Function::kRound},
    {One::kRsqrt, simd::Function::kRsqrt},
    {One::kSelu, simd::Function::kSelu},
    {One::kSigmoid, simd::Function::kSigmoid},
    {One::kSign, simd::Function::kSign},
    {One::kSine, simd::Function::kSine},
    {One::kSoftplus, simd::Function::kSoftplus},
    {One::kSoftsign, simd::Function::kSoftsign},
    {One::kSqrt, simd::Function::kSqrt},
    {One::kTanh, simd::Function::kTanh},
};

constexpr std::pair<Two, simd::Arithmetic> kVectorArithmetic[] = {
    {Two::kAdd, simd::Arithmetic::kAdd},
    {Two::kSubtract, simd::Arithmetic::kSubtract},
    {Two::kMultiply, simd::Arithmetic::kMultiply},
    {Two::kDivide, simd::Arithmetic::kDivide},
    {Two::kMinimum, simd::Arithmetic::kMinimum},
    {Two::kMaximum, simd::Arithmetic::kMaximum},
    {Two::kPrelu, simd::Arithmetic::kPrelu},
    {Two::kSquaredDifference, simd::Arithmetic::kSquaredDifference},
};

template <typename Key, typename Value, size_t Size>
std::optional<Value> EntryFor(Key key, const std::pair<Key, Value> (&table)[Size]) {
  const auto* const entry = std::ranges::find(table, key, &std::pair<Key, Value>::first);
  return entry == std::end(table) ? std::nullopt : std::optional(entry->second);
}

// Along a row of one of its pieces, the output's step is 1, and each input's is 0 or 1.
Walk Broadcasting(const Operands& operands) {
  const Shape& shape = operands.out().shape;
  std::vector<AxisSteps> steps{Strides(shape)};
  for (const TensorId id : operands.inputs)
    steps.push_back(BroadcastSteps(operands.tensors[id].shape, shape));
  return {shape, steps};
}

// Calls `visit(offsets of the first element, piece)` for each row of each piece.
void ForEachRow(const Operands& operands, double cycles, auto visit) {
  Broadcasting(operands).ForEachPiece(cycles, [&](const Walk::Piece& piece) {
    Walk::Offsets at = piece.start;
    for (size_t row = 0; row < piece.rows; ++row) {
      visit(at, piece);
      for (size_t i = 0; i < at.size(); ++i) at[i] += piece.row_step[i];
    }
  });
}

void CombineFloats(simd::Arithmetic arithmetic, Activation activation, const Operands& operands) {
  Broadcasting(operands).ForEachPiece(0.5, [&](const Walk::Piece& piece) {
    const auto rows = [&](size_t i) {
      return simd::Rows{operands.Input(i) + piece.start[i + 1],
                        static_cast<size_t>(piece.row_step[i + 1]), piece.column_step[i + 1] == 0};
    };
    Simd().combine(arithmetic, rows(0), rows(1), piece.rows, piece.columns, ClampOf(activation),
                   operands.Output() + piece.start[0], piece.row_step[0]);
  });
}

// Squares and cubes are common, in norms and in GELU. Returns false for any other power.
bool RaiseFloats(const Binary& binary, const Operands& operands) {
  if (!operands.OfFloats() || operands.in(1).elements() > 1) return false;
  const float exponent = *operands.Input(1);
  if (exponent != 2 && exponent != 3) return false;
  ParallelFor(operands.out().elements(), 0.5, [&](Share share) {
    const float* const base = operands.Input() + share.first;
    float* const out = operands.Output() + share.first;
    for (int power = 2; power <= exponent; ++power) {
      Simd().combine(simd::Arithmetic::kMultiply, {base}, {power == 2 ? base : out}, 1,
                     share.end - share.first,
                     ClampOf(power == exponent ? binary.activation : Activation::kNone), out, 0);
    }
  });
  return true;
}

// The three loops are apart so that the compiler can vectorise each.
template <typename In, typename Out>
bool CombineAs(const Operands& operands, auto function) {
  ForEachRow(operands, 1, [&](const Walk::Offsets& at, const Walk::Piece& piece) {
    const In *x = operands.Input<In>(0) + at[1], *y = operands.Input<In>(1) + at[2];
    const In first_x = *x, first_y = *y;
    Out* const out = operands.Output<Out>() + at[0];
    const size_t count = piece.columns;
    if (piece.column_step[1] == 0) {
      for (size_t i = 0; i < count; ++i) out[i] = function(first_x, y[i]);
    } else if (piece.column_step[2] == 0) {
      for (size_t i = 0; i < count; ++i) out[i] = function(x[i], first_y);
    } else {
      for (size_t i = 0; i < count; ++i) out[i] = function(x[i], y[i]);
    }
  });
  return true;
}

// Takes the commonest functions of two tensors of one type T. Returns false for the others.
template <typename T>
bool CombineAlike(Two function, const Operands& operands) {
  if (operands.out().type == DataType::kBool) {
    if (function == Two::kEqual) return CombineAs<T, uint8_t>(operands, std::equal_to());
    if (function == Two::kLess) return CombineAs<T, uint8_t>(operands, std::less());
    if (function == Two::kLessOrEqual) return CombineAs<T, uint8_t>(operands, std::less_equal());
  }
  if (operands.out().type != operands.in().type) return false;
  if constexpr (std::is_same_v<T, float>) {
    if (function == Two::kPower)
      return CombineAs<T, T>(operands, [](T x, T y) { return std::pow(x, y); });
  } else {
    using Stored = std::conditional_t<std::is_same_v<T, Truth>, uint8_t, T>;
    if (function == Two::kMinimum)
      return CombineAs<T, Stored>(operands, [](Stored x, Stored y) { return std::min(x, y); });
    if (function == Two::kMaximum)
      return CombineAs<T, Stored>(operands, [](Stored x, Stored y) { return std::max(x, y); });
  }
  if constexpr (std::is_integral_v<T>) {
    using Wrapping = std::make_unsigned_t<T>;
    if (function == Two::kAdd) return CombineAs<Wrapping, Wrapping>(operands, std::plus());
    if (function == Two::kSubtract) return CombineAs<Wrapping, Wrapping>(operands, std::minus());
    if (function == Two::kMultiply)
      return CombineAs<Wrapping, Wrapping>(operands, std::multiplies());
  }
  return false;
}

// Takes any function of any types, an element at a time.
void CombineSlowly(const Binary& binary, const Operands& operands) {
  const Tensor& out = operands.out();
  const bool integers = operands.OfIntegers();
  ForEachRow(operands, 30, [&](const Walk::Offsets& at, const Walk::Piece& piece) {
    for (size_t i = 0; i < piece.columns; ++i) {
      const size_t x = at[1] + i * piece.column_step[1], y = at[2] + i * piece.column_step[2];
      if (integers) {
        StoreInt64(out.type, operands.results[0], at[0] + i,
                   binary.OnIntegers(operands.Wide(x), operands.Wide(y, 1), out.type));
      } else {
        StoreReal(out, operands.results[0], at[0] + i,
                  Activate(binary.activation, binary(operands.Real(x), operands.Real(y, 1))));
      }
    }
  });
}

template <typename T>
bool ChooseAs(const Operands& operands) {
  ForEachRow(operands, 1, [&](const Walk::Offsets& at, const Walk::Piece& piece) {
    const uint8_t* const condition = operands.Input<uint8_t>() + at[1];
    const T *first = operands.Input<T>(1) + at[2], *second = operands.Input<T>(2) + at[3];
    T* const out = operands.Output<T>() + at[0];
    const Walk::Offsets step = piece.column_step;
    for (size_t i = 0, count = piece.columns; i < count; ++i) {
      // Choosing by a mask needs no branch, which the data could make hard to predict.
      const T mask = -T{condition[i * step[1]] != 0};
      out[i] = (first[i * step[2]] & mask) | (second[i * step[3]] & ~mask);
    }
  });
  return true;
}

}  // namespace

bool Compute(const Unary& unary, const Operands& operands) {
  const Tensor &in = operands.in(), &out = operands.out();
  if (in.integral()) return false;
  if (in.quantised() && IsEightBit(out.type) && in.elements() > 256) {
    Lookup lookup{Bytes(256)};
    for (int i = 0; i < 256; ++i) {
      const uint8_t byte = i;
      StoreReal(out, lookup.table, i, unary(RealAt(in, {&byte, 1}, 0)));
    }
    return Compute(lookup, operands);
  }
  const std::optional<simd::Function> function = EntryFor(unary.function, kVectorFunctions);
  const bool floats = operands.OfFloats(), vectors = function && floats;
  ParallelFor(out.elements(), vectors ? 1 : 40, [&](Share share) {
    if (vectors) {
      return Simd().map(*function, unary.a, unary.b, operands.Input() + share.first,
                        share.end - share.first, operands.Output() + share.first);
    }
    if (floats && unary.function == Unary::Function::kRoundToHalf) {
      for (size_t i = share.first; i < share.end; ++i)
        operands.Output()[i] = FromHalf(ToHalf(operands.Input()[i]));
      return;
    }
    for (size_t i = share.first; floats && i < share.end; ++i)
      operands.Output()[i] = unary(operands.Input()[i]);
    for (size_t i = share.first; !floats && i < share.end; ++i)
      StoreReal(out, operands.results[0], i, unary(operands.Real(i)));
  });
  return true;
}

bool Compute(const Binary& binary, const Operands& operands) {
  const Two function = binary.function;
  const std::optional<simd::Arithmetic> arithmetic = EntryFor(function, kVectorArithmetic);
  if (arithmetic && !operands.OfIntegers()) {
    const bool linear = function == Two::kAdd || function == Two::kSubtract ||
                        function == Two::kMinimum || function == Two::kMaximum;
    const auto combine = std::bind_front(CombineFloats, *arithmetic, binary.activation);
    if (InFloats(operands, linear ? ScalingWith(binary.activation) : Scaling::kOther, combine))
      return true;
  }
  if (function == Two::kPower && RaiseFloats(binary, operands)) return true;
  const DataType type = operands.in().type;
  if (type == operands.in(1).type && binary.activation == Activation::kNone) {
    if (type == DataType::kFloat32 && CombineAlike<float>(function, operands)) return true;
    if (type == DataType::kBool && CombineAlike<Truth>(function, operands)) return true;
    if (type == DataType::kInt32 && CombineAlike<int32_t>(function, operands)) return true;
    if (type == DataType::kInt64 && CombineAlike<int64_t>(function, operands)) return true;
  }
  CombineSlowly(binary, operands);
  return true;
}

bool Compute(const Where& /*where*/, const Operands& operands) {
  const Tensor& out = operands.out();
  if (operands.in().type != DataType::kBool || !SameEncoding(operands.in(1), out) ||
      !SameEncoding(operands.in(2), out))
    return false;
  const size_t size = SizeOf(out.type);
  if (size == 1) return ChooseAs<uint8_t>(operands);
  if (size == 4) return ChooseAs<uint32_t>(operands);
  return size == 8 && ChooseAs<uint64_t>(operands);
}

}  // namespace rocket::cpu
