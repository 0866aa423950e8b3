// SPDX-License-Identifier: MIT
// Matrix products, and the transposition that packs their operands. This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

// A tile's sums stay in registers: six rows of a panel take 12 of AVX2's 16, or 24 of NEON's 32.
inline constexpr size_t kTileRows = 6;

// The sums of one vector of columns in one row. A step takes one float of the depth.
struct FloatSums {
  static constexpr size_t kStep = 1;
  static constexpr size_t kMaxColumns = kLanes == 1 ? 8 : kPanelColumns;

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

  static HWY_INLINE Pairs Left(const int16_t* at) {
    int32_t pair;
    std::memcpy(&pair, at, sizeof(pair));
    return hn::Set(Words(), pair);
  }
  static HWY_INLINE Pairs Right(const int16_t* at) {
    return hn::BitCast(Words(), LoadBytes(Floats(), reinterpret_cast<const uint8_t*>(at)));
  }
  HWY_INLINE void Start(const int32_t* /*biases*/) { sum = other = hn::Zero(Words()); }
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
  }
#endif
  HWY_INLINE void Finish(Clamp /*clamp*/, int32_t* out) const {
    hn::StoreU(hn::RearrangeToOddPlusEven(sum, other), Words(), out);
  }

  Pairs sum, other;
};

template <typename Value>
using SumsOf = std::conditional_t<std::is_same_v<Value, float>, FloatSums, IntegerSums>;

// Computes `Height` rows and `Width` columns, from the first of each that `tile` gives.
template <size_t Height, size_t Width, typename Value, typename Sum>
HWY_NOINLINE void MultiplyTile(const Product<Value, Sum>& tile) {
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
    for (size_t row = 0; row < Height; ++row) lefts[row] = tile.starts[row * runs + run];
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
  Sum* const out = tile.out;
  const size_t pitch = tile.out_pitch;
  HWY_UNROLL(6)
  for (size_t row = 0; row < Height; ++row) {
    HWY_UNROLL(8)
    for (size_t v = 0; v < kVectors; ++v)
      sums[row][v].Finish(clamp, out + row * pitch + v * kLanes);
  }
}

// Computes `Width` columns of all the rows, of which only the first `strip.columns` are stored.
template <size_t Width, typename Value, typename Sum>
void MultiplyStrip(const Product<Value, Sum>& strip) {
  static constexpr void (*kTiles[])(const Product<Value, Sum>&) = {
      MultiplyTile<1, Width>, MultiplyTile<2, Width>, MultiplyTile<3, Width>,
      MultiplyTile<4, Width>, MultiplyTile<5, Width>, MultiplyTile<6, Width>};
  Sum biases[Width] = {}, spare[kTileRows * Width];
  const bool whole = strip.columns == Width;
  Product<Value, Sum> tile = strip;
  if (!whole && strip.biases != nullptr) std::copy_n(strip.biases, strip.columns, biases);
  if (!whole || strip.biases == nullptr) tile.biases = biases;
  if (!whole) tile.out_pitch = Width;
  for (size_t row = 0, height; row < strip.rows; row += height) {
    // A tile of very few rows is slow, so the last two share theirs.
    const size_t left = strip.rows - row;
    height = left <= kTileRows ? left : std::min(kTileRows, (left + 1) / 2);
    Sum* const out = strip.out + row * strip.out_pitch;
    tile.starts = strip.starts + row * strip.runs;
    tile.out = whole ? out : spare;
    kTiles[height - 1](tile);
    for (size_t i = 0; !whole && i < height; ++i)
      std::copy_n(spare + i * Width, strip.columns, out + i * strip.out_pitch);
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

// Transposes four rows of four elements. The pitches are in bytes.
HWY_INLINE void TransposeSquare(const uint8_t* in, ptrdiff_t in_pitch, uint8_t* out,
                                ptrdiff_t out_pitch) {
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < 16; ++i)
    std::memcpy(out + i % 4 * out_pitch + i / 4 * 4, in + i / 4 * in_pitch + i % 4 * 4, 4);
#else
  const hn::FixedTag<float, 4> d;
  const hn::Repartition<uint8_t, decltype(d)> bytes;
  const auto a = LoadBytes(d, in), b = LoadBytes(d, in + in_pitch);
  const auto c = LoadBytes(d, in + 2 * in_pitch), e = LoadBytes(d, in + 3 * in_pitch);
  const auto low_ac = hn::InterleaveLower(d, a, c), high_ac = hn::InterleaveUpper(d, a, c);
  const auto low_be = hn::InterleaveLower(d, b, e), high_be = hn::InterleaveUpper(d, b, e);
  const auto store = [&](int row, auto values) HWY_ATTR {
    hn::StoreU(hn::BitCast(bytes, values), bytes, out + row * out_pitch);
  };
  store(0, hn::InterleaveLower(d, low_ac, low_be));
  store(1, hn::InterleaveUpper(d, low_ac, low_be));
  store(2, hn::InterleaveLower(d, high_ac, high_be));
  store(3, hn::InterleaveUpper(d, high_ac, high_be));
#endif
}

HWY_FLATTEN inline void TransposeWords(const uint8_t* in, ptrdiff_t in_pitch, size_t rows,
                                       size_t columns, uint8_t* out, ptrdiff_t out_pitch) {
  in_pitch *= 4;
  out_pitch *= 4;
  const ptrdiff_t height = rows, width = columns;
  if (height < 4 || width < 4) {
    for (ptrdiff_t i = 0; i < height && height < 4; ++i) {
      for (ptrdiff_t j = 0; j < width; ++j)
        std::memcpy(out + j * out_pitch + i * 4, in + i * in_pitch + j * 4, 4);
    }
    for (ptrdiff_t j = 0; j < width && height >= 4; ++j) {
      for (ptrdiff_t i = 0; i < height; ++i)
        std::memcpy(out + j * out_pitch + i * 4, in + i * in_pitch + j * 4, 4);
    }
    return;
  }
  // A band of rows fills whole cache lines of the output. The last squares overlap earlier ones.
  constexpr ptrdiff_t kBand = 16;
  for (ptrdiff_t band = 0; band < height; band += kBand) {
    for (ptrdiff_t column = 0; column < width; column += 4) {
      for (ptrdiff_t row = band; row < std::min(band + kBand, height); row += 4) {
        const ptrdiff_t i = std::min(row, height - 4), j = std::min(column, width - 4);
        TransposeSquare(in + i * in_pitch + j * 4, in_pitch, out + j * out_pitch + i * 4,
                        out_pitch);
      }
    }
  }
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
