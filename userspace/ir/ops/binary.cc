// SPDX-License-Identifier: MIT
// The functions of two tensors, on reals and on integers.
#include <functional>

#include "userspace/ir/ops/elementwise.h"

namespace rocket {
namespace {

// Unsigned arithmetic wraps around where signed would be undefined.
WideInteger WrappedProduct(WideInteger x, WideInteger y) {
  return static_cast<uint64_t>(x) * static_cast<uint64_t>(y);
}

WideInteger Divisor(WideInteger y) {
  Require(y != 0, "an integer is divided by zero");
  return y;
}

WideInteger IntegerPower(WideInteger base, WideInteger exponent) {
  if (exponent < 0) return Divisor(base) == 1 || base == -1 ? IntegerPower(base, exponent & 1) : 0;
  WideInteger result = 1;
  for (; exponent > 0; exponent >>= 1, base = WrappedProduct(base, base)) {
    if (exponent & 1) result = WrappedProduct(result, base);
  }
  return result;
}

WideInteger IntegerModulo(WideInteger x, WideInteger y) { return (x % Divisor(y) + y) % y; }

double RealModulo(double x, double y) {
  const double rest = std::fmod(x, y);
  return rest == 0 ? std::copysign(0.0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

// The result wraps around to its own type later, which drops the bits of a smaller excess.
bool ShiftsAllOut(WideInteger count) { return count < 0 || count >= 64; }

struct BinaryFunction {
  const char* saved_name;
  double (*of_reals)(double x, double y);  // It is null if it takes only integers,
  WideInteger (*of_integers)(WideInteger x, WideInteger y);  // and this if it takes only reals.
  const char* name = saved_name;
};

// Makes the row of a function that is written in the same way for reals and for integers.
template <typename Formula>
constexpr BinaryFunction Alike(const char* saved_name, Formula /*formula*/,
                               const char* name = nullptr) {
  return {saved_name, [](double x, double y) -> double { return Formula()(x, y); },
          [](WideInteger x, WideInteger y) -> WideInteger { return Formula()(x, y); },
          name == nullptr ? saved_name : name};
}

// These are in the order of Binary::Function.
constexpr BinaryFunction kBinaryFunctions[] = {
    Alike("add", std::plus()),
    Alike("subtract", std::minus()),
    {"multiply", [](double x, double y) { return x * y; }, WrappedProduct},
    {"divide", [](double x, double y) { return x / y; },
     [](auto x, auto y) { return x / Divisor(y); }},
    {"floor_divide", [](double x, double y) { return std::floor(x / y); },
     [](auto x, auto y) { return (x - IntegerModulo(x, y)) / Divisor(y); }, "floor divide"},
    {"minimum", Minimum, [](auto x, auto y) { return x < y ? x : y; }},
    {"maximum", Maximum, [](auto x, auto y) { return x > y ? x : y; }},
    {"power", [](double x, double y) { return std::pow(x, y); }, IntegerPower},
    {"prelu", [](double x, double y) { return x < 0 ? x * y : x; },
     [](auto x, auto y) { return x < 0 ? WrappedProduct(x, y) : x; }},
    {"squared_difference", [](double x, double y) { return (x - y) * (x - y); },
     [](auto x, auto y) { return WrappedProduct(x - y, x - y); }, "squared difference"},
    Alike("equal", std::equal_to()),
    Alike("less", std::less()),
    Alike("less_or_equal", std::less_equal(), "less or equal"),
    {"remainder", [](double x, double y) { return std::fmod(x, y); },
     [](auto x, auto y) { return x % Divisor(y); }},
    {"modulo", RealModulo, IntegerModulo},
    {"arctangent2", [](double x, double y) { return std::atan2(x, y); }, nullptr, "arctangent"},
    {"bit_and", nullptr, [](auto x, auto y) { return x & y; }, "bitwise and"},
    {"bit_or", nullptr, [](auto x, auto y) { return x | y; }, "bitwise or"},
    {"bit_xor", nullptr, [](auto x, auto y) { return x ^ y; }, "bitwise xor"},
    {"shift_left", nullptr, [](auto x, auto y) { return ShiftsAllOut(y) ? 0 : x << y; },
     "shift left"},
    {"shift_right", nullptr, [](auto x, auto y) { return x >> (ShiftsAllOut(y) ? 64 : y); },
     "shift right"},
};

const BinaryFunction& RowOf(const Binary& op) {
  return kBinaryFunctions[static_cast<int>(op.function)];
}

}  // namespace

std::vector<const char*> SavedNames(Binary::Function /*tag*/) {
  return Transformed(kBinaryFunctions, &BinaryFunction::saved_name);
}

OpTraits Binary::Traits() const {
  using enum Function;
  constexpr Function kJumping[] = {kFloorDivide, kRemainder, kModulo, kArcTangent2};
  return {.name = RowOf(*this).name,
          .min_inputs = 2,
          .elementwise = true,
          .jumps = std::ranges::count(kJumping, function) > 0};
}

void Binary::Check(const OpTensors& op) const {
  Require(op.OfIntegers() || RowOf(*this).of_reals != nullptr, "it takes only integers");
  Require(!op.OfIntegers() || RowOf(*this).of_integers != nullptr, "it takes no integers");
}

bool Binary::Divides() const {
  using enum Function;
  constexpr Function kDividing[] = {kDivide, kFloorDivide, kPower, kRemainder, kModulo};
  return std::ranges::count(kDividing, function) > 0;
}

double Binary::operator()(double x, double y) const { return RowOf(*this).of_reals(x, y); }

int64_t Binary::OnIntegers(WideInteger x, WideInteger y, DataType type) const {
  uint8_t stored[8];
  StoreInt64(type, stored, 0, RowOf(*this).of_integers(x, y));
  if (activation == Activation::kNone) return Int64At(type, stored, 0);
  const WideInteger result = WideIntegerAt(type, stored, 0);
  const double activated = Activate(activation, result);
  return activated == static_cast<double>(result) ? result : static_cast<int64_t>(activated);
}

Bytes Binary::Evaluate(const OpData& op) const {
  const auto of_integers = [&](const Coordinates& at) {
    return OnIntegers(op.Wide(op.Broadcast(0, at).index), op.Wide(op.Broadcast(1, at).index, 1),
                      op.out().type);
  };
  if (op.OfIntegers()) return op.EachAt(op.out().shape, of_integers);
  return op.EachAt(op.out().shape, [&](const Coordinates& at) {
    return Activate(activation,
                    (*this)(op.Real(op.Broadcast(0, at)), op.Real(op.Broadcast(1, at))));
  });
}

}  // namespace rocket
