// SPDX-License-Identifier: MIT
// Loops over the elements of one or two operands. This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

template <Function F>
HWY_INLINE Vector Apply(Vector x, Vector a, Vector b) {
  using enum Function;
  // Highway's sine and cosine are accurate up to here, with or without a fused multiply-add.
  constexpr float kMaxAngle = 1000;
  const auto sine = [](Vector v) HWY_ATTR { return hn::Sin(Floats(), v); };
  const auto cosine = [](Vector v) HWY_ATTR { return hn::Cos(Floats(), v); };
  const auto logarithm = [](Vector v) HWY_ATTR { return hn::Log(Floats(), v); };
  if constexpr (F == kAbs) return hn::Abs(x);
  if constexpr (F == kCeil) return hn::Ceil(x);
  if constexpr (F == kClip) return Clamped(x, a, b);
  if constexpr (F == kCosine) return Within(-kMaxAngle, kMaxAngle, x, cosine, cosf);
  if constexpr (F == kElu)
    return hn::IfThenElse(hn::Lt(x, All(0)), hn::Mul(a, Expm1OfNegative(x)), x);
  if constexpr (F == kErf) return Erf(x);
  if constexpr (F == kExp) return Exp(x);
  if constexpr (F == kFloor) return hn::Floor(x);
  if constexpr (F == kGelu) return Gelu(x);
  if constexpr (F == kGeluTanh) return GeluTanh(x);
  if constexpr (F == kHardSigmoid) return Clamped(hn::MulAdd(a, x, b), All(0), All(1));
  if constexpr (F == kHardSwish)
    return hn::Mul(x, Clamped(hn::Mul(hn::Add(x, All(3)), All(1.f / 6)), All(0), All(1)));
  if constexpr (F == kLeakyRelu) return hn::IfThenElse(hn::Lt(x, All(0)), hn::Mul(a, x), x);
  if constexpr (F == kLog) return Within(0x1p-126f, 0x1p127f, x, logarithm, logf);
  if constexpr (F == kMish) return hn::Mul(x, Tanh(Softplus(x)));
  if constexpr (F == kNegate) return hn::Neg(x);
  if constexpr (F == kRound) return hn::Round(x);
  if constexpr (F == kRsqrt) return hn::Div(All(1), hn::Sqrt(x));
  if constexpr (F == kSelu) return hn::Mul(b, Apply<kElu>(x, a, b));
  if constexpr (F == kSigmoid) return Sigmoid(x);
  if constexpr (F == kSign)
    return hn::IfThenElse(hn::Gt(hn::Abs(x), All(0)), hn::CopySign(All(1), x), x);
  if constexpr (F == kSine) return Within(-kMaxAngle, kMaxAngle, x, sine, sinf);
  if constexpr (F == kSoftplus) return Softplus(x);
  if constexpr (F == kSoftsign) return hn::Div(x, hn::Add(All(1), hn::Abs(x)));
  if constexpr (F == kSqrt) return hn::Sqrt(x);
  if constexpr (F == kTanh) return Tanh(x);
}

// Calls `visit` with `value` as a constant. The enumerators count down from `Last` to 0.
template <auto Last, typename Visit>
HWY_INLINE void WithConstant(decltype(Last) value, Visit visit) {
  if (value == Last) return visit(std::integral_constant<decltype(Last), Last>());
  if constexpr (constexpr int kIndex = static_cast<int>(Last); kIndex > 0)
    WithConstant<static_cast<decltype(Last)>(kIndex - 1)>(value, visit);
}

template <Function F>
HWY_NOINLINE HWY_FLATTEN void MapWith(float a, float b, const float* in, size_t count, float* out) {
  MapVectors(in, count, out, [=](Vector x) HWY_ATTR { return Apply<F>(x, All(a), All(b)); });
}

inline void Map(Function function, float a, float b, const float* in, size_t count, float* out) {
  WithConstant<Function::kTanh>(
      function, [&](auto f) HWY_ATTR { MapWith<decltype(f)::value>(a, b, in, count, out); });
}

template <Arithmetic A, typename V>
HWY_INLINE V Calculate(V x, V y) {
  using enum Arithmetic;
  if constexpr (A == kAdd) return hn::Add(x, y);
  if constexpr (A == kSubtract) return hn::Sub(x, y);
  if constexpr (A == kMultiply) return hn::Mul(x, y);
  if constexpr (A == kDivide) return hn::Div(x, y);
  if constexpr (A == kMinimum) return Smaller(x, y);
  if constexpr (A == kMaximum) return Larger(x, y);
  if constexpr (A == kPrelu)
    return hn::IfThenElse(hn::Lt(x, hn::Zero(hn::DFromV<V>())), hn::Mul(x, y), x);
  if constexpr (A == kSquaredDifference) return hn::Mul(hn::Sub(x, y), hn::Sub(x, y));
}

template <Arithmetic A, bool XRepeats, bool YRepeats>
HWY_NOINLINE HWY_FLATTEN void CombineWith(Rows x, Rows y, size_t rows, size_t columns, Clamp clamp,
                                          float* out, size_t out_pitch) {
  for (size_t row = 0; row < rows; ++row) {
    const float *xs = x.data + row * x.pitch, *ys = y.data + row * y.pitch;
    const float first_x = *xs, first_y = *ys;
    float* const results = out + row * out_pitch;
    ForLanes(columns, [=](auto d, size_t i) HWY_ATTR {
      const auto result = Calculate<A>(XRepeats ? hn::Set(d, first_x) : hn::LoadU(d, xs + i),
                                       YRepeats ? hn::Set(d, first_y) : hn::LoadU(d, ys + i));
      hn::StoreU(Clamped(result, hn::Set(d, clamp.low), hn::Set(d, clamp.high)), d, results + i);
    });
  }
}

inline void CombineRows(Arithmetic arithmetic, Rows x, Rows y, size_t rows, size_t columns,
                        Clamp clamp, float* out, size_t out_pitch) {
  WithConstant<Arithmetic::kSquaredDifference>(arithmetic, [&](auto a) HWY_ATTR {
    constexpr Arithmetic kA = decltype(a)::value;
    const auto loop = x.repeats   ? CombineWith<kA, true, false>
                      : y.repeats ? CombineWith<kA, false, true>
                                  : CombineWith<kA, false, false>;
    loop(x, y, rows, columns, clamp, out, out_pitch);
  });
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
