// SPDX-License-Identifier: MIT
// The host's loops for products whose floats are rounded to integers. This is a part of
// loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

// Each pass mixes the four quarters of the row, and interleaves the results.
HWY_FLATTEN inline float* Hadamard(float* values, float* spare, size_t count, int passes) {
  const Floats d;
  const size_t quarter = count / 4;
  for (int pass = 0; pass < passes; ++pass, std::swap(values, spare)) {
    for (size_t i = 0; i < quarter; i += kLanes) {
      const auto at = [=](size_t part)
                          HWY_ATTR { return hn::LoadU(d, values + part * quarter + i); };
      const Vector a = hn::Add(at(0), at(1)), b = hn::Sub(at(0), at(1));
      const Vector c = hn::Add(at(2), at(3)), e = hn::Sub(at(2), at(3));
      hn::StoreInterleaved4(hn::Add(a, c), hn::Add(b, e), hn::Sub(a, c), hn::Sub(b, e), d,
                            spare + 4 * i);
    }
  }
  return values;
}

// As an integer, a float's magnitude keeps its order, and NaN is above infinity.
HWY_FLATTEN inline float LargestMagnitude(const float* values, size_t count) {
  const hn::RebindToSigned<Floats> words;
  auto largest = hn::Zero(words);
  for (size_t i = 0; i < count; i += kLanes)
    largest = hn::Max(largest, hn::BitCast(words, hn::Abs(hn::LoadU(Floats(), values + i))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(words, largest)));
}

HWY_FLATTEN inline void SplitIntegers(const float* values, size_t count, float factor,
                                      uint8_t* high, uint8_t* low) {
  const hn::RebindToSigned<Floats> words;
  const hn::Rebind<int8_t, Floats> bytes;
  for (size_t i = 0; i < count; i += kLanes) {
    const auto whole = hn::NearestInt(hn::Mul(hn::LoadU(Floats(), values + i), All(factor)));
    const auto upper = hn::ShiftRight<8>(hn::Add(whole, hn::Set(words, 128)));
    hn::StoreU(hn::DemoteTo(bytes, upper), bytes, reinterpret_cast<int8_t*>(high + i));
    hn::StoreU(hn::DemoteTo(bytes, hn::Sub(whole, hn::ShiftLeft<8>(upper))), bytes,
               reinterpret_cast<int8_t*>(low + i));
  }
}

template <bool kAdds, typename D>
HWY_INLINE void JoinAtom(D d, const uint8_t* high, const uint8_t* low, const float* scales,
                         float scale, float* out) {
  const auto real = [=](const uint8_t* sums) HWY_ATTR {
    return hn::ConvertTo(d, hn::BitCast(hn::RebindToSigned<D>(), LoadBytes(d, sums)));
  };
  // The product with 256 is exact, so fusing it changes nothing.
  const auto sum = hn::MulAdd(real(high), hn::Set(d, 256), real(low));
  const auto result = hn::Mul(hn::Mul(sum, hn::LoadU(d, scales)), hn::Set(d, scale));
  hn::StoreU(kAdds ? hn::Add(result, hn::LoadU(d, out)) : result, d, out);
}

template <bool kAdds>
HWY_INLINE void JoinSumsAs(const SplitSums row, float* out) {
  const hn::CappedTag<float, 4> d;
  constexpr size_t kWidth = hn::MaxLanes(d);
  for (size_t first = 0; first < row.columns; first += 16) {
    const size_t start = first / 32 * row.block_step, half = first / 16 % 2;
    const uint8_t *const high = row.high[half] + start, *const low = row.low[half] + start;
    const auto join = [&](auto tag, size_t i) HWY_ATTR {
      const size_t at = i / 4 * row.atom_step + i % 4 * 4;
      JoinAtom<kAdds>(tag, high + at, low + at, row.scales + first + i, row.scale, out + first + i);
    };
    if (first + 16 <= row.columns) {
      for (size_t i = 0; i < 16; i += kWidth) join(d, i);
    } else {
      for (size_t i = 0; first + i < row.columns; ++i) join(OneFloat(), i);
    }
  }
}

HWY_FLATTEN inline void JoinSums(const SplitSums& row, bool adds, float* out) {
  adds ? JoinSumsAs<true>(row, out) : JoinSumsAs<false>(row, out);
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
