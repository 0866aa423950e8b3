// SPDX-License-Identifier: MIT
// Matrix products. This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

// A tile's sums stay in registers: six rows of a panel take 12 of AVX2's 16, and five take 20 of
// NEON's 32, where the operands need nine more.
inline constexpr size_t kTileRows = kLanes == 4 ? 5 : 6;

// The sums of one vector of columns in one row. A step takes one float of the depth.
struct FloatSums {
  static constexpr size_t kStep = 1;
  static constexpr size_t kMaxColumns = kLanes == 1 ? 8 : kPanelColumns;

  // GCC would compile an implicit constructor for another target than its members'.
  HWY_INLINE FloatSums() : sum(All(0)) {}
  static HWY_INLINE Vector Left(const float* at) { return All(*at); }
  static HWY_INLINE Vector Right(const float* at) { return hn::LoadU(Floats(), at); }
  HWY_INLINE void Start(const float* biases) { sum = hn::LoadU(Floats(), biases); }
  HWY_INLINE void Add(Vector left, Vector right) { sum = hn::MulAdd(left, right, sum); }
  HWY_INLINE void Finish(Clamp clamp, float* out) const {
    hn::StoreU(Clamped(sum, All(clamp.low), All(clamp.high)), Floats(), out);
  }

  Vector sum;
};

// The same for integers, of which a step takes two. NEON needs two registers for these sums.
struct IntegerSums {
  static constexpr size_t kStep = 2;
  static constexpr size_t kMaxColumns = kLanes == 8 ? kPanelColumns : 8;
  using Words = hn::RebindToSigned<Floats>;
  using Pairs = hn::Vec<Words>;

  HWY_INLINE IntegerSums() : sum(hn::Zero(Words())), other(sum) {}
  static HWY_INLINE Pairs Left(const int16_t* at) {
    int32_t pair;
    std::memcpy(&pair, at, sizeof(pair));
    return hn::Set(Words(), pair);
  }
  static HWY_INLINE Pairs Right(const int16_t* at) {
    return hn::BitCast(Words(), LoadBytes(Floats(), reinterpret_cast<const uint8_t*>(at)));
  }
  HWY_INLINE void Start(const int32_t* /*biases*/) {}
#if HWY_TARGET == HWY_SCALAR
  HWY_INLINE void Add(Pairs left, Pairs right) {
    sum.raw += static_cast<int16_t>(left.raw) * static_cast<int16_t>(right.raw) +
               (left.raw >> 16) * (right.raw >> 16);
  }
#else
  HWY_INLINE void Add(Pairs left, Pairs right) {
    const hn::Repartition<int16_t, Words> halves;
    sum = hn::ReorderWidenMulAccumulate(Words(), hn::BitCast(halves, left),
                                        hn::BitCast(halves, right), sum, other);
#if HWY_TARGET == HWY_AVX2
    // Without this, GCC does all of a step's multiplications first, and runs out of registers.
    asm volatile("" : "+x"(sum.raw));
#endif
  }
#endif
  HWY_INLINE void Finish(Clamp /*clamp*/, int32_t* out) const {
    hn::StoreU(hn::RearrangeToOddPlusEven(sum, other), Words(), out);
  }

  Pairs sum, other;
};

template <typename Value>
using SumsOf = std::conditional_t<std::is_same_v<Value, float>, FloatSums, IntegerSums>;

// Computes `Width` columns of the `Height` rows from `top` on.
template <size_t Height, size_t Width, typename Value, typename Sum>
HWY_INLINE void MultiplyTile(const Product<Value, Sum>& tile, size_t top) {
  using Sums = SumsOf<Value>;
  constexpr size_t kVectors = Width / kLanes;
  Sums sums[Height][kVectors];
  HWY_UNROLL(6)
  for (size_t row = 0; row < Height; ++row) {
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v) sums[row][v].Start(tile.biases + v * kLanes);
  }
  const Value* panel = tile.panels;
  const size_t runs = tile.runs, end = tile.offset + tile.run_length;
  size_t run = 0;
  do {
    const Value* lefts[Height];
    HWY_UNROLL(6)
    for (size_t row = 0; row < Height; ++row) lefts[row] = tile.starts[(top + row) * runs + run];
    size_t k = tile.offset;
    do {
      decltype(Sums::Right(panel)) rights[kVectors];
      HWY_UNROLL(8)
      for (size_t v = 0; v < kVectors; ++v)
        rights[v] = Sums::Right(panel + v * kLanes * Sums::kStep);
      HWY_UNROLL(6)
      for (size_t row = 0; row < Height; ++row) {
        const auto left = Sums::Left(lefts[row] + k);
        HWY_UNROLL(8)
        for (size_t v = 0; v < kVectors; ++v) sums[row][v].Add(left, rights[v]);
      }
      panel += kPanelColumns * Sums::kStep;
    } while ((k += Sums::kStep) < end);
  } while (++run < runs);
  const Clamp clamp = tile.clamp;
  const size_t pitch = tile.out_pitch;
  Sum* const out = tile.out + top * pitch;
  HWY_UNROLL(6)
  for (size_t row = 0; row < Height; ++row) {
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v)
      sums[row][v].Finish(clamp, out + row * pitch + v * kLanes);
  }
}

// The count of rows must be a multiple of `Height`.
template <size_t Height, size_t Width, typename Value, typename Sum>
HWY_NOINLINE void MultiplyTiles(const Product<Value, Sum>& tiles) {
  for (size_t top = 0; top < tiles.rows; top += Height) MultiplyTile<Height, Width>(tiles, top);
}

// Copies the first few of each `Width` values. Copies of a known size need no call, so each row
// takes two of a power of two, which overlap.
template <size_t Width, size_t Size = Width / 2, typename Sum>
HWY_INLINE void CopyShortRows(const Sum* in, size_t rows, size_t columns, Sum* out, size_t pitch) {
  if constexpr (Size > 1) {
    if (columns < Size) return CopyShortRows<Width, Size / 2>(in, rows, columns, out, pitch);
  }
  for (size_t row = 0; row < rows; ++row, in += Width, out += pitch) {
    std::memcpy(out, in, Size * sizeof(Sum));
    std::memcpy(out + columns - Size, in + columns - Size, Size * sizeof(Sum));
  }
}

// Computes `Width` columns of all the rows, of which only the first `strip.columns` are stored.
template <size_t Width, typename Value, typename Sum>
void MultiplyStrip(const Product<Value, Sum>& strip) {
  static constexpr void (*kLoops[])(const Product<Value, Sum>&) = {
      MultiplyTiles<1, Width>, MultiplyTiles<2, Width>, MultiplyTiles<3, Width>,
      MultiplyTiles<4, Width>, MultiplyTiles<5, Width>, MultiplyTiles<kTileRows, Width>};
  constexpr size_t kTogether = 12 * kTileRows;
  Sum biases[Width] = {}, spare[kTogether * Width];
  const bool whole = strip.columns == Width;
  Product<Value, Sum> tiles = strip;
  if (!whole && strip.biases != nullptr) std::copy_n(strip.biases, strip.columns, biases);
  if (!whole || strip.biases == nullptr) tiles.biases = biases;
  if (!whole) tiles.out_pitch = Width;
  for (size_t row = 0; row < strip.rows; row += tiles.rows) {
    // A tile of very few rows is slow, so the last two share theirs.
    const size_t left = strip.rows - row;
    const size_t full = left / kTileRows - (left > kTileRows && left % kTileRows != 0);
    tiles.rows = full > 0           ? std::min(full * kTileRows, kTogether)
                 : left > kTileRows ? (left + 1) / 2
                                    : left;
    Sum* const out = strip.out + row * strip.out_pitch;
    tiles.starts = strip.starts + row * strip.runs;
    tiles.out = whole ? out : spare;
    kLoops[std::min(tiles.rows, kTileRows) - 1](tiles);
    if (!whole) CopyShortRows<Width>(spare, tiles.rows, strip.columns, out, strip.out_pitch);
  }
}

template <typename Value, typename Sum>
void MultiplyRows(const Product<Value, Sum>& product) {
  using Sums = SumsOf<Value>;
  const size_t panel_size = product.runs * product.run_length * kPanelColumns;
  Product<Value, Sum> strip = product;
  for (size_t first = 0; first < product.columns; first += Sums::kMaxColumns) {
    strip.columns = std::min(product.columns - first, Sums::kMaxColumns);
    strip.panels =
        product.panels + first / kPanelColumns * panel_size + first % kPanelColumns * Sums::kStep;
    strip.out = product.out + first;
    if (product.biases != nullptr) strip.biases = product.biases + first;
    strip.columns > 8 ? MultiplyStrip<Sums::kMaxColumns>(strip) : MultiplyStrip<8>(strip);
  }
}

HWY_FLATTEN inline void Dots(const float* row, const uint8_t* rows, size_t depth, size_t count,
                             float* out) {
  for (size_t n = 0; n < count; ++n, rows += depth * sizeof(float)) {
    out[n] = SumTerms(depth, [=](auto d, size_t i) HWY_ATTR {
      return hn::Mul(hn::LoadU(d, row + i), LoadBytes(d, rows + i * sizeof(float)));
    });
  }
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
