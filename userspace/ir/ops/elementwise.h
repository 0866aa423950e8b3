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

  static Bytes Evaluate(const OpData& op) {
    const DataType from = op.in().type, to = op.out().type;
    if (IsFloat(from) && IsEightBit(to)) {
      // ONNX leaves a value out of range undefined. ONNX Runtime keeps its low bits.
      return op.Each([&](size_t i) -> int64_t {
        return std::isnan(op.Real(i)) ? 0 : std::clamp(op.Real(i), -0x1p62, 0x1p62);
      });
    }
    if (IsFloat(from)) return Convert::Evaluate(op);
    if (!IsFloat(to)) return op.Each([&](size_t i) { return op.Integer(i); });
    // Going through a double would round an int64 twice.
    if (to == DataType::kFloat32) return op.Each([&](size_t i) -> float { return op.Integer(i); });
    return op.Each([&](size_t i) -> double { return op.Integer(i); });
  }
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

  Bytes Evaluate(const OpData& op) const {
    const bool negates = function == Function::kNegate;
    if (!op.OfIntegers() || (!negates && function != Function::kAbs))
      return op.Each([&](size_t i) { return (*this)(op.Real(i)); });
    return op.Each([&](size_t i) {
      const uint64_t value = op.Integer(i);
      return negates || op.Integer(i) < 0 ? -value : value;
    });
  }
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
  };

  Function function;
  Activation activation = Activation::kNone;

  static constexpr const char* kSavedName = "binary";
  friend constexpr auto SavedNames(Function /*tag*/) {
    return std::array{"add",     "subtract", "multiply",     "divide", "floor_divide",
                      "minimum", "maximum",  "power",        "prelu",  "squared_difference",
                      "equal",   "less",     "less_or_equal"};
  }
  static void Attributes(auto& self, auto f) {
    f("function", self.function), f("activation", self.activation);
  }
  OpTraits Traits() const {
    static constexpr std::array kNames{
        "add",     "subtract", "multiply",     "divide", "floor divide",
        "minimum", "maximum",  "power",        "prelu",  "squared difference",
        "equal",   "less",     "less or equal"};
    return {.name = kNames[static_cast<int>(function)], .min_inputs = 2, .elementwise = true};
  }
  static std::vector<Shape> OutputShapes(const OpTensors& op) {
    return {BroadcastShape(op.in().shape, op.in(1).shape)};
  }

  double operator()(double x, double y) const {
    if (function == Function::kDivide) return x / y;
    if (function == Function::kFloorDivide) return std::floor(x / y);
    if (function == Function::kPower) return std::pow(x, y);
    if (function == Function::kMinimum) return Minimum(x, y);
    if (function == Function::kMaximum) return Maximum(x, y);
    return Arithmetic<double>(x, y);
  }

  // Wraps the result to `type`, and then applies the activation. Dividing by zero is an Error.
  int64_t OnIntegers(int64_t x, int64_t y, DataType type) const {
    uint8_t stored[8];
    StoreInt64(type, stored, 0, Modulo64(x, y));
    const int64_t result = Int64At(type, stored, 0);
    const double activated = Activate(activation, result);
    return activated == static_cast<double>(result) ? result : static_cast<int64_t>(activated);
  }

  Bytes Evaluate(const OpData& op) const {
    const auto of_integers = [&](const Coordinates& at) {
      return OnIntegers(op.Integer(op.Broadcast(0, at)), op.Integer(op.Broadcast(1, at)),
                        op.out().type);
    };
    if (op.OfIntegers()) return op.EachAt(op.out().shape, of_integers);
    return op.EachAt(op.out().shape, [&](const Coordinates& at) {
      return Activate(activation,
                      (*this)(op.Real(op.Broadcast(0, at)), op.Real(op.Broadcast(1, at))));
    });
  }

 private:
  // These functions are the same for reals and for integers. The operands are compared as they
  // are, and converted to `Result` for anything else, so that integers can wrap around.
  template <typename Result, typename Number>
  Result Arithmetic(Number x, Number y) const {
    const Result a = x, b = y;
    switch (function) {
      case Function::kAdd:
        return a + b;
      case Function::kSubtract:
        return a - b;
      case Function::kMultiply:
        return a * b;
      case Function::kPrelu:
        return x < 0 ? a * b : a;
      case Function::kEqual:
        return x == y;
      case Function::kLess:
        return x < y;
      case Function::kLessOrEqual:
        return x <= y;
      default:  // Only kSquaredDifference is left.
        return (a - b) * (a - b);
    }
  }

  // These two use unsigned arithmetic, which wraps around where signed would be undefined.
  static uint64_t Power(int64_t base, int64_t exponent) {
    if (exponent < 0) {
      Require(base != 0, "an integer is divided by zero");
      return base == 1 || base == -1 ? Power(base, exponent & 1) : 0;
    }
    uint64_t result = 1;
    for (uint64_t square = base; exponent > 0; exponent >>= 1, square *= square) {
      if (exponent & 1) result *= square;
    }
    return result;
  }

  uint64_t Modulo64(int64_t x, int64_t y) const {
    if (function == Function::kPower) return Power(x, y);
    if (function == Function::kMinimum) return std::min(x, y);
    if (function == Function::kMaximum) return std::max(x, y);
    const bool floors = function == Function::kFloorDivide;
    if (function != Function::kDivide && !floors) return Arithmetic<uint64_t>(x, y);
    Require(y != 0, "an integer is divided by zero");
    if (y == -1) return -static_cast<uint64_t>(x);
    return x / y - (floors && x % y != 0 && (x < 0) != (y < 0));
  }
};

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
