// SPDX-License-Identifier: MIT
// Operators that compute each output element from the input elements at the same position.
#pragma once

#include <array>

#include "userspace/base/half.h"
#include "userspace/ir/ops/op_def.h"

namespace rocket {

// Keeps the real values, and changes their type or quantisation.
struct Convert {
  // The output's range was calibrated, so an input far outside it is an Error and is not clipped.
  bool guarded = false;

  static constexpr const char* kSavedName = "convert";
  static void Attributes(auto& self, auto f) { f("guarded", self.guarded, 4); }
  static OpTraits Traits() { return {.name = "convert", .elementwise = true}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }
  static Bytes Evaluate(const OpData& op) {
    return op.Each([&](size_t i) { return op.Real(i); });
  }
};

// Keeps the stored numbers, whatever they stood for, and changes their type. For an integer type
// they are truncated towards zero, and wrap around.
struct Cast {
  static constexpr const char* kSavedName = "cast";
  static OpTraits Traits() {
    return {.name = "cast", .elementwise = true, .uses_stored_values = true};
  }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }
  static Bytes Evaluate(const OpData& op);
};

struct Unary {
  enum class Function {
    kAbs,
    kClip,  // Clamps to between `a` and `b`.
    kElu,   // `a` is the factor.
    kErf,
    kExp,
    kFloor,
    kGelu,
    kGeluTanh,
    kHardSigmoid,  // Clamps a * x + b to between 0 and 1.
    kHardSwish,
    kLeakyRelu,  // `a` is the slope.
    kLog,
    kMish,
    kNegate,
    kRsqrt,
    kSigmoid,
    kSoftplus,
    kSqrt,
    kTanh,
    kSine,
    kCosine,
    kRoundToHalf,  // Rounds to the nearest value that float16 holds.
    kRoundToBfloat,
    kRound,  // A tie goes to the even integer.
    kCeil,
    kSign,
    kTangent,
    kArcSine,
    kArcCosine,
    kArcTangent,
    kSinh,
    kCosh,
    kArcSinh,
    kArcCosh,
    kArcTanh,
    kLog1p,
    kExpm1,
    kCelu,  // `a` is the value that it tends to below 0, negated.
    kSelu,  // This is `b` times kElu.
    kSoftsign,
    kShrink,           // Gives 0 from -a to a, and elsewhere moves x towards 0 by `b`.
    kThresholdedRelu,  // Gives 0 up to `a`, and x above it.
  };

  Function function;
  float a = 0;
  float b = 0;

  static constexpr const char* kSavedName = "unary";
  static void Attributes(auto& self, auto f) {
    f("function", self.function), f("a", self.a), f("b", self.b);
  }
  OpTraits Traits() const;
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }
  void Check(const OpTensors& /*op*/) const {
    Require(!std::isnan(a) && !std::isnan(b), "a parameter is not a number");
  }

  double operator()(double x) const;
  Bytes Evaluate(const OpData& op) const;
};

std::vector<const char*> SavedNames(Unary::Function tag);

// Maps eight bits to eight bits: entry `i` of the table is the output for the input byte `i`.
struct Lookup {
  Bytes table;

  static constexpr const char* kSavedName = "lookup";
  static void Attributes(auto& self, auto f) { f("table", self.table); }
  static OpTraits Traits() {
    return {.name = "table", .elementwise = true, .uses_stored_values = true};
  }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }
  void Check(const OpTensors& op) const {
    Require(IsEightBit(op.in().type) && IsEightBit(op.out().type) && table.size() == 256,
            "a table has 256 entries, and tensors of eight bits");
  }
  Bytes Evaluate(const OpData& op) const {
    return op.Each([&](size_t i) { return table[op.data[0][i]]; });
  }
};

// The inputs are broadcast as in NumPy.
struct Binary {
  enum class Function {
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kFloorDivide,
    kMinimum,
    kMaximum,
    kPower,
    kPrelu,
    kSquaredDifference,
    // The comparisons give 0 or 1.
    kEqual,
    kLess,
    kLessOrEqual,
    kRemainder,  // The result has the sign of the first operand.
    kModulo,     // The result has the sign of the second operand.
    kArcTangent2,
    // The rest take only integers.
    kBitAnd,
    kBitOr,
    kBitXor,
    // A negative count, or one past the type's width, shifts every bit out.
    kShiftLeft,
    kShiftRight,
  };

  Function function;
  Activation activation = Activation::kNone;

  static constexpr const char* kSavedName = "binary";
  static void Attributes(auto& self, auto f) {
    f("function", self.function), f("activation", self.activation);
  }
  OpTraits Traits() const;
  static std::vector<Shape> OutputShapes(const OpTensors& op) {
    return {BroadcastShape(op.in().shape, op.in(1).shape)};
  }
  void Check(const OpTensors& op) const;

  // Whether some integers make it fail, as a divisor of zero does.
  bool Divides() const;

  double operator()(double x, double y) const;
  // Wraps the result to `type`, and then applies the activation. Dividing by zero is an Error.
  int64_t OnIntegers(WideInteger x, WideInteger y, DataType type) const;
  Bytes Evaluate(const OpData& op) const;
};

std::vector<const char*> SavedNames(Binary::Function tag);

// Takes the second input where the first is not 0, and the third elsewhere. All are broadcast.
struct Where {
  static constexpr const char* kSavedName = "choose";
  static OpTraits Traits() { return {.name = "choose", .min_inputs = 3}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op) {
    return {BroadcastShape(BroadcastShape(op.in().shape, op.in(1).shape), op.in(2).shape)};
  }
  static Bytes Evaluate(const OpData& op) {
    return op.Copied(op.out().shape, [&](const Coordinates& at) {
      return op.Broadcast(op.Real(op.Broadcast(0, at)) != 0 ? 1 : 2, at);
    });
  }
};

// Converts float32 to the bytes of float16, or back. The bytes are an int8 tensor with two elements
// for each float, because only eight-bit tensors can be packed into the NPU's layout.
struct Float16Bytes {
  static constexpr const char* kSavedName = "halves";
  static OpTraits Traits() { return {.name = "fp16", .uses_stored_values = true}; }

  static void Check(const OpTensors& op) {
    const bool narrows = op.in().type == DataType::kFloat32;
    const Tensor &floats = narrows ? op.in() : op.out(), &bytes = narrows ? op.out() : op.in();
    Require(floats.type == DataType::kFloat32 && bytes.type == DataType::kInt8 &&
                bytes.elements() == 2 * floats.elements(),
            "'{}' does not hold '{}' as float16", bytes.name, floats.name);
  }

  static Bytes Evaluate(const OpData& op) {
    if (op.out().type == DataType::kFloat32)
      return op.Each([&](size_t i) { return FromHalf(Load<uint16_t>(op.data[0], 2 * i)); });
    Bytes result(op.out().bytes());
    for (size_t i = 0; i < result.size(); i += 2)
      Store(result, i, ToHalf(Load<float>(op.data[0], 2 * i)));
    return result;
  }
};

using ElementwiseOps = OpList<Convert, Cast, Unary, Lookup, Binary, Where, Float16Bytes>;

}  // namespace rocket
