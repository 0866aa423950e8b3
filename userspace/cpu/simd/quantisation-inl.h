// SPDX-License-Identifier: MIT
// Conversions between reals and eight-bit values. This is a part of loops-inl.h.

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

HWY_FLATTEN inline void QuantiseDoubles(const double* in, size_t count, Steps steps, uint8_t* out) {
  constexpr size_t kPart = 64;
  float part[kPart];
  // By ONNX's rules the real value is a float before it is divided.
  Steps rest = steps;
  if (!steps.ties_to_even) rest.scale = 1;
  const double scale = steps.scale;
  for (size_t done = 0; done < count; done += kPart) {
    const size_t length = std::min(kPart, count - done);
    if (steps.ties_to_even) {
      for (size_t i = 0; i < length; ++i) part[i] = in[done + i];
    } else {
      for (size_t i = 0; i < length; ++i) part[i] = in[done + i] / scale;
    }
    Quantise(reinterpret_cast<const uint8_t*>(part), length, rest, out + done);
  }
}

HWY_FLATTEN inline void Dequantise(const uint8_t* in, size_t count, Steps steps, uint8_t* out) {
  ForLanes(count, [=](auto d, size_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> words;
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    // With its top bit flipped, an int8 reads as a uint8 that is 128 greater.
    const auto raised =
        hn::Xor(hn::PromoteTo(words, hn::LoadU(bytes, in + i)), hn::Set(words, -steps.least));
    const auto centred = hn::Add(raised, hn::Set(words, steps.least - steps.zero_point));
    const auto reals = hn::Mul(hn::ConvertTo(d, centred), hn::Set(d, steps.scale));
    float lanes[hn::MaxLanes(decltype(d)())];
    hn::StoreU(reals, d, lanes);
    std::memcpy(out + 4 * i, lanes, sizeof(lanes));
  });
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
