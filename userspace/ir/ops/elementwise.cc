// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/elementwise.h"

#include <numbers>

namespace rocket {
namespace {

double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double GeluByTanh(double x, Unary /*op*/) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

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
};

}  // namespace

std::vector<const char*> SavedNames(Unary::Function /*tag*/) {
  return Transformed(kUnaryFunctions, &UnaryFunction::saved_name);
}

OpTraits Unary::Traits() const {
  return {.name = kUnaryFunctions[static_cast<int>(function)].name, .elementwise = true};
}

double Unary::operator()(double x) const {
  return kUnaryFunctions[static_cast<int>(function)].apply(x, *this);
}

}  // namespace rocket
