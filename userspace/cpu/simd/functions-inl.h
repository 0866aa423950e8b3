// SPDX-License-Identifier: MIT
// Functions of one float. Highway's own do not take NaN or infinities, so the common ones are here.
// This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

// The coefficients start with the constant term.
template <typename... Rest>
HWY_INLINE Vector Polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return All(first);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, All(first));
  }
}

// Holds e^x as `power` * (1 + `excess`), where `power` is a power of two.
struct Exponential {
  Vector power;
  Vector excess;
};

// The power must be a normal float once it has been multiplied by 2^`shift`.
HWY_INLINE Exponential SplitExp(Vector x, Vector shift = All(0)) {
  // A float of this size has no fraction, and its low bits are the exponent field of the power.
  const Vector rounder = All(0x1.8p23f + 127);
  const Vector biased = hn::MulAdd(x, All(std::numbers::log2e_v<float>), rounder);
  const Vector whole = hn::Sub(biased, rounder);
  // The logarithm of 2 is taken in two parts, of which the first multiplies exactly.
  Vector r = hn::NegMulAdd(whole, All(0x1.62ep-1f), x);
  r = hn::NegMulAdd(whole, All(static_cast<float>(std::numbers::ln2 - 0x1.62ep-1)), r);
  const Vector series = Polynomial(r, 1.f / 2, 1.f / 6, 1.f / 24, 1.f / 120, 1.f / 720, 1.f / 5040);
  const auto bits = hn::BitCast(hn::RebindToUnsigned<Floats>(), hn::Add(biased, shift));
  return {hn::BitCast(Floats(), hn::ShiftLeft<23>(bits)), hn::MulAdd(hn::Mul(r, r), series, r)};
}

// Below this, e^x is too small for a normal float.
inline constexpr float kLeastExponent = -87.3f;

// For x <= 0. A result that is too small for a normal float is 0.
HWY_INLINE Vector ExpOfNegative(Vector x) {
  const Exponential e = SplitExp(x);
  return hn::IfThenZeroElse(hn::Lt(x, All(kLeastExponent)), hn::MulAdd(e.power, e.excess, e.power));
}

// Returns e^x - 1, for x <= 0.
HWY_INLINE Vector Expm1OfNegative(Vector x) {
  const Exponential e = SplitExp(x);
  return hn::IfThenElse(hn::Lt(x, All(kLeastExponent)), All(-1),
                        hn::MulAdd(e.power, e.excess, hn::Sub(e.power, All(1))));
}

// The power is taken in two factors, so that results overflow and underflow where they should.
HWY_INLINE Vector Exp(Vector x) {
  const auto negative = hn::Lt(x, All(0));
  const Exponential e =
      SplitExp(Clamped(x, All(-105), All(89)), hn::IfThenElse(negative, All(64), All(-64)));
  return hn::Mul(hn::MulAdd(e.power, e.excess, e.power),
                 hn::IfThenElse(negative, All(0x1p-64f), All(0x1p64f)));
}

HWY_INLINE Vector Sigmoid(Vector x) {
  const Vector e = ExpOfNegative(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, All(0)), e, All(1)), hn::Add(e, All(1)));
}

HWY_INLINE Vector Tanh(Vector x) {
  const Vector e = Expm1OfNegative(hn::Mul(hn::Abs(x), All(-2)));
  return hn::CopySign(hn::Div(e, hn::Add(e, All(2))), x);
}

// For x >= 0. This is formula 7.1.26 of Abramowitz and Stegun, which is off by at most 1.5e-7.
HWY_INLINE Vector ErfcOfPositive(Vector x) {
  const Vector t = hn::Div(All(1), hn::MulAdd(x, All(0.3275911f), All(1)));
  const Vector series =
      Polynomial(t, 0.254829592f, -0.284496736f, 1.421413741f, -1.453152027f, 1.061405429f);
  return hn::Mul(hn::Mul(series, t), ExpOfNegative(hn::Neg(hn::Mul(x, x))));
}

// Near 0, Taylor's series keeps the error small beside the result.
HWY_INLINE Vector Erf(Vector x) {
  const Vector series =
      Polynomial(hn::Mul(x, x), 1.f, -1.f / 3, 1.f / 10, -1.f / 42, 1.f / 216, -1.f / 1320);
  const Vector near = hn::Mul(hn::Mul(x, All(2 * std::numbers::inv_sqrtpi_v<float>)), series);
  const Vector far = hn::CopySign(hn::Sub(All(1), ErfcOfPositive(hn::Abs(x))), x);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), All(0.5f)), near, far);
}

HWY_INLINE Vector Gelu(Vector x) {
  const Vector tail = ErfcOfPositive(hn::Mul(hn::Abs(x), All(std::numbers::sqrt2_v<float> / 2)));
  return hn::Mul(hn::Mul(x, All(0.5f)),
                 hn::IfThenElse(hn::Lt(x, All(0)), tail, hn::Sub(All(2), tail)));
}

HWY_INLINE Vector GeluTanh(Vector x) {
  constexpr float kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return hn::Mul(x, Sigmoid(hn::Mul(x, Polynomial(hn::Mul(x, x), kSlope, kSlope * 0.044715f))));
}

// The logarithm of 1 + e is twice the inverse hyperbolic tangent of e / (2 + e).
HWY_INLINE Vector Softplus(Vector x) {
  const Vector e = ExpOfNegative(hn::Neg(hn::Abs(x))), s = hn::Div(e, hn::Add(e, All(2)));
  const Vector series =
      Polynomial(hn::Mul(s, s), 2.f, 2.f / 3, 2.f / 5, 2.f / 7, 2.f / 9, 2.f / 11, 2.f / 13);
  return hn::MulAdd(s, series, hn::IfThenZeroElse(hn::Lt(x, All(0)), x));
}

// Returns `fast` of the lanes from `low` to `high`, and `exact` of the others.
template <typename Fast>
HWY_INLINE Vector Within(float low, float high, Vector x, Fast fast, float (*exact)(float)) {
  const auto inside = hn::And(hn::Ge(x, All(low)), hn::Le(x, All(high)));
  const Vector result = fast(hn::IfThenElse(inside, x, All(1)));
  if (HWY_LIKELY(hn::AllTrue(Floats(), inside))) return result;
  float lanes[kLanes];
  hn::StoreU(x, Floats(), lanes);
  for (float& lane : lanes) lane = exact(lane);
  return hn::IfThenElse(inside, result, hn::LoadU(Floats(), lanes));
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
