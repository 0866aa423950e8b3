// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/elementwise.h"

#include <bit>
#include <numbers>

namespace rocket {
namespace {

double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double GeluByTanh(double x, Unary /*op*/) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double RoundedToBfloat(double x, Unary /*op*/) {
  if (std::isnan(x)) return x;
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(x));
  return std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

double Shrunk(double x, Unary op) { return x < -op.a ? x + op.b : x > op.a ? x - op.b : 0; }

struct UnaryFunction {
  const char* saved_name;
  double (*apply)(double x, Unary op);
  const char* name = saved_name;
};

// These are in the order of Unary::Function.
constexpr UnaryFunction kUnaryFunctions[] = {
    {"abs", [](double x, Unary) { return std::abs(x); }},
    {"clip", [](double x, Unary op) { return std::min<double>(std::max<double>(x, op.a), op.b); }},
    {"elu", [](double x, Unary op) { return x < 0 ? op.a * std::expm1(x) : x; }},
    {"erf", [](double x, Unary) { return std::erf(x); }},
    {"exp", [](double x, Unary) { return std::exp(x); }},
    {"floor", [](double x, Unary) { return std::floor(x); }},
    {"gelu", [](double x, Unary) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
    {"gelu_tanh", GeluByTanh, "gelu"},
    {"hard_sigmoid", [](double x, Unary op) { return std::clamp(op.a * x + op.b, 0.0, 1.0); },
     "hard sigmoid"},
    {"hard_swish", [](double x, Unary) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); },
     "hard swish"},
    {"leaky_relu", [](double x, Unary op) { return x < 0 ? op.a * x : x; }, "leaky relu"},
    {"log", [](double x, Unary) { return std::log(x); }},
    {"mish", [](double x, Unary) { return x * std::tanh(Softplus(x)); }},
    {"negate", [](double x, Unary) { return -x; }},
    {"rsqrt", [](double x, Unary) { return 1 / std::sqrt(x); }},
    {"sigmoid", [](double x, Unary) { return 1 / (1 + std::exp(-x)); }},
    {"softplus", [](double x, Unary) { return Softplus(x); }},
    {"sqrt", [](double x, Unary) { return std::sqrt(x); }},
    {"tanh", [](double x, Unary) { return std::tanh(x); }},
    {"sine", [](double x, Unary) { return std::sin(x); }},
    {"cosine", [](double x, Unary) { return std::cos(x); }},
    {"round_to_half", [](double x, Unary) { return 1.0 * FromHalf(ToHalf(x)); },
     "round to float16"},
    {"round_to_bfloat", RoundedToBfloat, "round to bfloat16"},
    {"round", [](double x, Unary) { return std::nearbyint(x); }},
    {"ceil", [](double x, Unary) { return std::ceil(x); }},
    {"sign", [](double x, Unary) { return x > 0   ? 1
                                          : x < 0 ? -1
                                                  : x; }},
    {"tangent", [](double x, Unary) { return std::tan(x); }},
    {"arcsine", [](double x, Unary) { return std::asin(x); }},
    {"arccosine", [](double x, Unary) { return std::acos(x); }},
    {"arctangent", [](double x, Unary) { return std::atan(x); }},
    {"sinh", [](double x, Unary) { return std::sinh(x); }},
    {"cosh", [](double x, Unary) { return std::cosh(x); }},
    {"arcsinh", [](double x, Unary) { return std::asinh(x); }},
    {"arccosh", [](double x, Unary) { return std::acosh(x); }},
    {"arctanh", [](double x, Unary) { return std::atanh(x); }},
    {"log1p", [](double x, Unary) { return std::log1p(x); }},
    {"expm1", [](double x, Unary) { return std::expm1(x); }},
    {"celu", [](double x, Unary op) { return x < 0 ? op.a * std::expm1(x / op.a) : x; }},
    {"selu", [](double x, Unary op) { return op.b * (x < 0 ? op.a * std::expm1(x) : x); }},
    {"softsign", [](double x, Unary) { return x / (1 + std::abs(x)); }},
    {"shrink", Shrunk},
    {"thresholded_relu", [](double x, Unary op) { return x > op.a ? x : 0; }, "thresholded relu"},
};

}  // namespace

Bytes Cast::Evaluate(const OpData& op) {
  const DataType from = op.in().type, to = op.out().type;
  if (IsFloat(from) && !IsFloat(to) && to != DataType::kBool && SizeOf(to) <= 2) {
    // ONNX leaves a value out of range undefined. ONNX Runtime keeps its low bits.
    return op.Each([&](size_t i) -> int64_t {
      return std::isnan(op.Real(i)) ? 0 : std::clamp(op.Real(i), -0x1p62, 0x1p62);
    });
  }
  if (IsFloat(from)) return Convert::Evaluate(op);
  if (!IsFloat(to)) return op.Each([&](size_t i) { return op.Integer(i); });
  // Going through a double would round an int64 twice.
  if (to == DataType::kFloat32) return op.Each([&](size_t i) -> float { return op.Wide(i); });
  return op.Each([&](size_t i) -> double { return op.Wide(i); });
}

std::vector<const char*> SavedNames(Unary::Function /*tag*/) {
  return Transformed(kUnaryFunctions, &UnaryFunction::saved_name);
}

OpTraits Unary::Traits() const {
  using enum Function;
  constexpr Function kJumping[] = {kFloor, kRound, kCeil, kSign, kShrink, kThresholdedRelu};
  return {.name = kUnaryFunctions[static_cast<int>(function)].name,
          .elementwise = true,
          .jumps = std::ranges::count(kJumping, function) > 0};
}

double Unary::operator()(double x) const {
  return kUnaryFunctions[static_cast<int>(function)].apply(x, *this);
}

Bytes Unary::Evaluate(const OpData& op) const {
  const bool negates = function == Function::kNegate;
  if (!op.OfIntegers() || (!negates && function != Function::kAbs))
    return op.Each([&](size_t i) { return (*this)(op.Real(i)); });
  return op.Each([&](size_t i) { return negates || op.Wide(i) < 0 ? -op.Wide(i) : op.Wide(i); });
}

}  // namespace rocket
