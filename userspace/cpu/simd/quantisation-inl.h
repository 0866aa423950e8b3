// SPDX-License-Identifier: MIT
// Conversions between reals and narrower values. This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

// Rounds numbers of steps as RoundedSteps() does, and stores them with the zero point added.
template <typename D>
HWY_INLINE void StoreSteps(D d, hn::Vec<D> x, Steps steps, uint8_t* out) {
  const hn::RebindToSigned<D> words;
  const hn::Rebind<uint8_t, D> bytes;
  const float low = steps.least - steps.zero_point;
  x = hn::Min(hn::Max(hn::IfThenZeroElse(hn::IsNaN(x), x), hn::Set(d, low)), hn::Set(d, low + 255));
  // The conversion cuts the fraction off. Adding a whole half first could round up by itself.
  const auto rounder = hn::Set(d, 0x1.8p23f);
  x = steps.ties_to_even ? hn::Sub(hn::Add(x, rounder), rounder)
                         : hn::Add(x, hn::CopySign(hn::Set(d, 0x1.fffffep-2f), x));
  const auto stored = hn::Add(hn::ConvertTo(words, x), hn::Set(words, steps.zero_point));
  hn::StoreU(hn::DemoteTo(bytes, hn::And(stored, hn::Set(words, 255))), bytes, out);
}

HWY_FLATTEN inline void Quantise(const uint8_t* in, size_t count, Steps steps, uint8_t* out) {
  ForLanes(count, [=](auto d, size_t i) HWY_ATTR {
    StoreSteps(d, hn::Div(LoadBytes(d, in + 4 * i), hn::Set(d, steps.scale)), steps, out + i);
  });
}

// `real(tag of doubles, index)` gives the values.
template <typename Real>
HWY_INLINE void QuantiseReals(size_t count, Steps steps, uint8_t* out, Real real) {
  ForLanes<double>(count, [=](auto doubles, size_t i) HWY_ATTR {
    const hn::Rebind<float, decltype(doubles)> d;
    const auto x = real(doubles, i);
    // By ONNX's rules the real value is a float before it is divided.
    StoreSteps(d,
               steps.ties_to_even ? hn::Div(hn::DemoteTo(d, x), hn::Set(d, steps.scale))
                                  : hn::DemoteTo(d, hn::Div(x, hn::Set(doubles, steps.scale))),
               steps, out + i);
  });
}

HWY_FLATTEN inline void QuantiseDoubles(const double* in, size_t count, Steps steps, uint8_t* out) {
  QuantiseReals(count, steps, out, [=](auto d, size_t i) HWY_ATTR { return hn::LoadU(d, in + i); });
}

template <typename D>
HWY_INLINE hn::Vec<D> RealOf(D d, const ScaledSums& sums, size_t i) {
  const auto sum = hn::PromoteTo(d, hn::LoadU(hn::Rebind<int32_t, D>(), sums.sums + i));
  return Clamped(hn::Add(hn::Mul(sum, hn::LoadU(d, sums.units + i)), hn::LoadU(d, sums.biases + i)),
                 hn::Set(d, sums.clamp.low), hn::Set(d, sums.clamp.high));
}

HWY_FLATTEN inline void SumsToSteps(const ScaledSums& sums, Steps steps, uint8_t* out) {
  QuantiseReals(sums.count, steps, out,
                [sums](auto d, size_t i) HWY_ATTR { return RealOf(d, sums, i); });
}

HWY_FLATTEN inline void SumsToFloats(const ScaledSums& sums, float* out) {
  ForLanes<double>(sums.count, [sums, out](auto d, size_t i) HWY_ATTR {
    const hn::Rebind<float, decltype(d)> floats;
    hn::StoreU(hn::DemoteTo(floats, RealOf(d, sums, i)), floats, out + i);
  });
}

HWY_FLATTEN inline void Truncate(const float* in, size_t count, int32_t* out) {
  ForLanes(count, [=](auto d, size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> words;
    const auto x = hn::LoadU(d, in + i);
    hn::StoreU(hn::ConvertTo(words, hn::IfThenZeroElse(hn::IsNaN(x), x)), words, out + i);
  });
}

HWY_FLATTEN inline void Dequantise(const uint8_t* in, size_t count, Steps steps, uint8_t* out) {
  ForLanes(count, [=](auto d, size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> words;
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    // With its top bit flipped, an int8 reads as a uint8 that is 128 greater.
    const auto raised =
        hn::Xor(hn::PromoteTo(words, hn::LoadU(bytes, in + i)), hn::Set(words, -steps.least));
    const auto centred = hn::Add(raised, hn::Set(words, steps.least - steps.zero_point));
    StoreBytes(hn::Mul(hn::ConvertTo(d, centred), hn::Set(d, steps.scale)), d, out + 4 * i);
  });
}

// The bits are worked out here, since Highway rounds to fp16 differently on some targets.
HWY_FLATTEN inline void SplitHalves(float* values, size_t count, float factor, float rest_factor,
                                    uint8_t* out) {
  ForLanes(count, [=](auto d, size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> words;
    const hn::Rebind<uint16_t, decltype(d)> halves;
    const auto word = [=](int value) HWY_ATTR { return hn::Set(words, value); };
    const auto x = hn::Mul(hn::LoadU(d, values + i), hn::Set(d, factor));
    const auto size = hn::BitCast(words, hn::Abs(x));
    const auto odd = hn::And(hn::ShiftRight<13>(size), word(1));
    const auto kept = hn::ShiftRight<13>(hn::Add(hn::Add(size, word(0xfff)), odd));
    const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(words, x)), word(0x8000));
    const auto tiny = hn::Lt(size, word(113 << 23));
    const auto half = hn::IfThenZeroElse(tiny, hn::Or(hn::Sub(kept, word(112 << 10)), sign));
    StoreBytes(hn::DemoteTo(halves, half), halves, out + 2 * i);
    const auto rounded = hn::BitCast(d, hn::IfThenZeroElse(tiny, hn::ShiftLeft<13>(kept)));
    hn::StoreU(hn::Mul(hn::Sub(x, hn::CopySign(rounded, x)), hn::Set(d, rest_factor)), d,
               values + i);
  });
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
