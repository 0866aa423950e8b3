// SPDX-License-Identifier: MIT
#include "userspace/ir/operators.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "userspace/base/error.h"
#include "userspace/base/half.h"

namespace rocket {
namespace {

// Unsigned arithmetic wraps around, where signed arithmetic would be undefined.
uint64_t Power(int64_t base, int64_t exponent) {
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

uint64_t Quotient(int64_t x, int64_t y, bool floors) {
  Require(y != 0, "an integer is divided by zero");
  if (y == -1) return -static_cast<uint64_t>(x);
  return x / y - (floors && x % y != 0 && (x < 0) != (y < 0));
}

uint64_t Unwrapped(Binary::Function function, int64_t x, int64_t y) {
  using Function = Binary::Function;
  const uint64_t a = x, b = y;
  switch (function) {
    case Function::kAdd:
      return a + b;
    case Function::kSubtract:
      return a - b;
    case Function::kMultiply:
      return a * b;
    case Function::kDivide:
    case Function::kFloorDivide:
      return Quotient(x, y, function == Function::kFloorDivide);
    case Function::kMinimum:
      return std::min(x, y);
    case Function::kMaximum:
      return std::max(x, y);
    case Function::kPower:
      return Power(x, y);
    case Function::kPrelu:
      return x < 0 ? a * b : a;
    case Function::kEqual:
      return x == y;
    case Function::kLess:
      return x < y;
    case Function::kLessOrEqual:
      return x <= y;
    case Function::kSquaredDifference:
      break;
  }
  return (a - b) * (a - b);
}

}  // namespace

double Activate(Activation activation, double real) {
  constexpr double kBounds[][2] = {{-HUGE_VAL, HUGE_VAL}, {0, HUGE_VAL}, {0, 6}, {-1, 1}};
  const auto& [least, most] = kBounds[static_cast<int>(activation)];
  return std::clamp(real, least, most);
}

Range ActivationRange(Activation activation, const Tensor& output) {
  const Range whole = RangeOf(output.type);
  const auto stored = [&](double real) {
    return Quantised(output.type, output.quantization, real);
  };
  switch (activation) {
    case Activation::kRelu:
      return {stored(0), whole.max};
    case Activation::kRelu6:
      return {stored(0), stored(6)};
    case Activation::kReluMinus1To1:
      return {stored(-1), stored(1)};
    case Activation::kNone:
      break;
  }
  return whole;
}

bool IsPadded(const Window& window, const Tensor& input, const Tensor& output) {
  return window.y.pad > 0 || window.y.Overhang(input.height(), output.height()) > 0 ||
         window.x.pad > 0 || window.x.Overhang(input.width(), output.width()) > 0;
}

int ApplyPadding(Padding padding, int inputs, WindowAxis& axis) {
  axis.pad = 0;
  if (padding == Padding::kValid) {
    return inputs < axis.span() ? 0 : (inputs - axis.span()) / axis.stride + 1;
  }
  const int outputs = DivideUp(inputs, axis.stride);
  axis.pad = std::max<int64_t>(axis.Overhang(inputs, outputs), 0) / 2;
  return outputs;
}

double Unary::operator()(double x) const {
  const auto softplus = [x] { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); };
  switch (function) {
    case Function::kAbs:
      return std::abs(x);
    case Function::kClip:
      return std::min<double>(std::max<double>(x, a), b);
    case Function::kElu:
      return x < 0 ? a * std::expm1(x) : x;
    case Function::kErf:
      return std::erf(x);
    case Function::kExp:
      return std::exp(x);
    case Function::kFloor:
      return std::floor(x);
    case Function::kGelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case Function::kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Function::kHardSigmoid:
      return std::clamp(a * x + b, 0.0, 1.0);
    case Function::kHardSwish:
      return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Function::kLeakyRelu:
      return x < 0 ? a * x : x;
    case Function::kLog:
      return std::log(x);
    case Function::kMish:
      return x * std::tanh(softplus());
    case Function::kNegate:
      return -x;
    case Function::kRsqrt:
      return 1 / std::sqrt(x);
    case Function::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Function::kSoftplus:
      return softplus();
    case Function::kSqrt:
      return std::sqrt(x);
    case Function::kSine:
      return std::sin(x);
    case Function::kCosine:
      return std::cos(x);
    case Function::kRoundToHalf:
      return FromHalf(ToHalf(x));
    case Function::kTanh:
      break;
  }
  return std::tanh(x);
}

double Binary::operator()(double x, double y) const {
  switch (function) {
    case Function::kAdd:
      return x + y;
    case Function::kSubtract:
      return x - y;
    case Function::kMultiply:
      return x * y;
    case Function::kDivide:
      return x / y;
    case Function::kFloorDivide:
      return std::floor(x / y);
    case Function::kMinimum:
      return Minimum(x, y);
    case Function::kMaximum:
      return Maximum(x, y);
    case Function::kPower:
      return std::pow(x, y);
    case Function::kPrelu:
      return x < 0 ? x * y : x;
    case Function::kEqual:
      return x == y;
    case Function::kLess:
      return x < y;
    case Function::kLessOrEqual:
      return x <= y;
    case Function::kSquaredDifference:
      break;
  }
  return (x - y) * (x - y);
}

int64_t Binary::OnIntegers(int64_t x, int64_t y, DataType type) const {
  uint8_t stored[8];
  StoreInt64(type, stored, 0, Unwrapped(function, x, y));
  const int64_t result = Int64At(type, stored, 0);
  const double activated = Activate(activation, result);
  return activated == static_cast<double>(result) ? result : static_cast<int64_t>(activated);
}

double Resize::Axis::Position(int i, int inputs) const {
  return std::clamp<double>(picks.empty() ? origin + i * step : picks[i], 0, inputs - 1);
}

const char* Name(const Operator& op) {
  if (const auto* conv = op.As<Convolution>()) {
    if (conv->depthwise) return "depthwise convolution";
    return conv->groups > 1 ? "grouped convolution" : "convolution";
  }
  if (const auto* unary = op.As<Unary>()) {
    constexpr const char* kNames[] = {"abs",          "clip",
                                      "elu",          "erf",
                                      "exp",          "floor",
                                      "gelu",         "gelu",
                                      "hard sigmoid", "hard swish",
                                      "leaky relu",   "log",
                                      "mish",         "negate",
                                      "rsqrt",        "sigmoid",
                                      "softplus",     "sqrt",
                                      "tanh",         "sine",
                                      "cosine",       "round to float16"};
    return kNames[static_cast<int>(unary->function)];
  }
  if (const auto* binary = op.As<Binary>()) {
    constexpr const char* kNames[] = {
        "add",     "subtract", "multiply",     "divide", "floor divide",
        "minimum", "maximum",  "power",        "prelu",  "squared difference",
        "equal",   "less",     "less or equal"};
    return kNames[static_cast<int>(binary->function)];
  }
  if (const auto* norm = op.As<Norm>()) return norm->centred ? "layer norm" : "rms norm";
  if (const auto* reduce = op.As<Reduce>()) {
    constexpr const char* kNames[] = {"mean", "sum", "largest", "least"};
    return kNames[static_cast<int>(reduce->function)];
  }
  constexpr const char* kNames[] = {
      "",          "average pool", "convert", "reshape", "softmax", "max pool",    "cast",
      "",          "table",        "",        "",        "arg-max", "concatenate", "slice",
      "pad",       "transpose",    "resize",  "gather",  "detect",  "matmul",      "",
      "attention", "choose",       "fp16"};
  static_assert(std::size(kNames) == std::variant_size_v<Operator::Kind>);
  return kNames[op.kind.index()];
}

std::vector<TensorId> TensorsRead(const Operator& op) {
  std::vector<TensorId> read = op.inputs;
  if (const auto* conv = op.As<Convolution>()) {
    read.push_back(conv->weights);
    if (conv->bias) read.push_back(*conv->bias);
  }
  return read;
}

}  // namespace rocket
