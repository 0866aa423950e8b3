// SPDX-License-Identifier: MIT
// Reductions, softmax and norms. This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

template <Fold F, typename V>
HWY_INLINE V Folded(V x, V y) {
  return F == Fold::kSum ? hn::Add(x, y) : F == Fold::kMaximum ? Larger(x, y) : Smaller(x, y);
}

template <Fold F>
inline constexpr float kNeutral = F == Fold::kSum       ? 0
                                  : F == Fold::kMaximum ? -HUGE_VALF
                                                        : HUGE_VALF;

// A row is folded into this many partial results, however wide the vectors are.
inline constexpr size_t kPartials = 16;

// Folds the upper half of the partial results into the lower, until one is left.
template <Fold F, size_t Half = kPartials / 2>
HWY_INLINE float FoldHalves(float* partials) {
  const hn::CappedTag<float, Half> d;
  for (size_t i = 0; i < Half; i += hn::Lanes(d)) {
    hn::StoreU(Folded<F>(hn::LoadU(d, partials + i), hn::LoadU(d, partials + Half + i)), d,
               partials + i);
  }
  if constexpr (Half > 1) return FoldHalves<F, Half / 2>(partials);
  return partials[0];
}

// Folds `term(tag, index)` over the indices from `first` to before `end`.
template <Fold F, typename Term>
HWY_INLINE float FoldTerms(size_t first, size_t end, Term term) {
  Vector vectors[kPartials / kLanes];
  for (Vector& vector : vectors) vector = All(kNeutral<F>);
  for (; first + kPartials <= end; first += kPartials) {
    HWY_UNROLL(4)
    for (size_t v = 0; v < kPartials / kLanes; ++v)
      vectors[v] = Folded<F>(vectors[v], term(Floats(), first + v * kLanes));
  }
  float partials[kPartials];
  for (size_t v = 0; v < kPartials / kLanes; ++v)
    hn::StoreU(vectors[v], Floats(), partials + v * kLanes);
  auto rest = hn::Set(OneFloat(), kNeutral<F>);
  for (; first < end; ++first) rest = Folded<F>(rest, term(OneFloat(), first));
  return hn::GetLane(Folded<F>(rest, hn::Set(OneFloat(), FoldHalves<F>(partials))));
}

// A long sum is taken in blocks, so that its error does not grow with its length.
template <typename Term>
HWY_INLINE double SumTerms(size_t count, Term term) {
  constexpr size_t kBlock = 1024;
  double sum = 0;
  for (size_t first = 0; first < count; first += kBlock)
    sum += FoldTerms<Fold::kSum>(first, std::min(first + kBlock, count), term);
  return sum;
}

HWY_FLATTEN inline double FoldRow(Fold fold, const float* in, size_t count) {
  const auto element = [=](auto d, size_t i) HWY_ATTR { return hn::LoadU(d, in + i); };
  if (fold == Fold::kSum) return SumTerms(count, element);
  return fold == Fold::kMaximum ? FoldTerms<Fold::kMaximum>(0, count, element)
                                : FoldTerms<Fold::kMinimum>(0, count, element);
}

HWY_FLATTEN inline void FoldColumns(Fold fold, const float* in, size_t pitch, size_t rows,
                                    size_t columns, float* out) {
  // The rows are taken in bands, which the cache can follow.
  constexpr size_t kBand = 16;
  WithConstant<Fold::kMinimum>(fold, [=](auto f) HWY_ATTR {
    using Kind = decltype(f);
    for (size_t first = 0; first < rows; first += kBand) {
      const size_t end = std::min(first + kBand, rows);
      ForLanes(columns, [=](auto d, size_t i) HWY_ATTR {
        auto result = hn::LoadU(d, in + first * pitch + i);
        for (size_t row = first + 1; row < end; ++row)
          result = Folded<Kind::value>(result, hn::LoadU(d, in + row * pitch + i));
        if (first > 0) result = Folded<Kind::value>(hn::LoadU(d, out + i), result);
        hn::StoreU(result, d, out + i);
      });
    }
  });
}

HWY_FLATTEN inline void SoftmaxRow(const float* in, float beta, const float* mask, size_t count,
                                   float* out) {
  const Vector largest = All(FoldTerms<Fold::kMaximum>(0, count, [=](auto d, size_t i) HWY_ATTR {
    auto x = hn::Mul(hn::LoadU(d, in + i), hn::Set(d, beta));
    if (mask != nullptr) x = hn::Add(x, hn::LoadU(d, mask + i));
    hn::StoreU(x, d, out + i);
    return x;
  }));
  MapVectors(out, count, out,
             [&](Vector x) HWY_ATTR { return ExpOfNegative(hn::Sub(x, largest)); });
  const float share =
      1 / SumTerms(count, [=](auto d, size_t i) HWY_ATTR { return hn::LoadU(d, out + i); });
  ForLanes(count, [=](auto d, size_t i) HWY_ATTR {
    hn::StoreU(hn::Mul(hn::LoadU(d, out + i), hn::Set(d, share)), d, out + i);
  });
}

HWY_FLATTEN inline float ScaleScores(const uint8_t* sums, const float* factors, float factor,
                                     size_t count, bool adds, float* out) {
  const auto fold = [=](auto adding) HWY_ATTR {
    return FoldTerms<Fold::kMaximum>(0, count, [=](auto d, size_t i) HWY_ATTR {
      auto x = hn::Mul(hn::Mul(LoadBytes(d, sums + 4 * i), hn::Set(d, factor)),
                       hn::LoadU(d, factors + i));
      if (adding) x = hn::Add(x, hn::LoadU(d, out + i));
      hn::StoreU(x, d, out + i);
      return x;
    });
  };
  return adds ? fold(std::true_type()) : fold(std::false_type());
}

// Each power is made as a float whose exponent field is that of the fp16, and so is 2^112 too
// small.
HWY_FLATTEN inline double PowerHalves(const float* in, float largest, size_t count, uint8_t* out) {
  return 0x1p112 * SumTerms(count, [=](auto d, size_t i) HWY_ATTR {
           const hn::RebindToSigned<decltype(d)> words;
           const hn::Rebind<uint16_t, decltype(d)> halves;
           const auto all = [=](float value) HWY_ATTR { return hn::Set(d, value); };
           const auto x = hn::Sub(hn::LoadU(d, in + i), all(largest));
           // A float of this size has no fraction, and its low bits are what the exponent field
           // gains.
           const auto rounder = all(0x1.8p23f + 14 - 112), biased = hn::Add(x, rounder);
           const auto r = hn::Sub(x, hn::Sub(biased, rounder));
           // From -1/2 to 1/2 this is within 10^-4 of 2^r, which is a fifth of what rounding to
           // fp16 adds.
           auto power = hn::MulAdd(r, all(0.05517167f), all(0.24261112f));
           power = hn::MulAdd(hn::MulAdd(power, r, all(0.69326099f)), r, all(0.99992807f));
           auto bits =
               hn::Add(hn::BitCast(words, power), hn::ShiftLeft<23>(hn::BitCast(words, biased)));
           bits = hn::And(hn::Add(bits, hn::Set(words, 0x1000)), hn::Set(words, ~0x1fff));
           const auto rounded = hn::IfThenZeroElse(hn::Lt(x, all(-27)), hn::BitCast(d, bits));
           StoreBytes(hn::DemoteTo(halves, hn::ShiftRight<13>(hn::BitCast(words, rounded))), halves,
                      out + 2 * i);
           return rounded;
         });
}

// The mean is found in two parts, because one float is too coarse where the mean is large beside
// the spread.
HWY_FLATTEN inline bool NormaliseRow(const float* in, size_t count, bool centred, float epsilon,
                                     const float* gamma, const float* beta, float* out) {
  float coarse = 0, fine = 0;
  const auto distance = [&](auto d, size_t i) HWY_ATTR {
    return hn::Sub(hn::Sub(hn::LoadU(d, in + i), hn::Set(d, coarse)), hn::Set(d, fine));
  };
  if (centred) {
    coarse = SumTerms(count, distance) / count;
    fine = SumTerms(count, distance) / count;
  }
  const auto square = [&](auto d, size_t i)
                          HWY_ATTR { return hn::Mul(distance(d, i), distance(d, i)); };
  const double variance = SumTerms(count, square) / count + epsilon;
  if (!(variance > 1e-30 && variance < 1e30)) return false;
  const float factor = 1 / std::sqrt(variance);
  ForLanes(count, [&](auto d, size_t i) HWY_ATTR {
    const auto unit = hn::Mul(distance(d, i), hn::Set(d, factor));
    hn::StoreU(hn::MulAdd(unit, hn::LoadU(d, gamma + i), hn::LoadU(d, beta + i)), d, out + i);
  });
  return true;
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
