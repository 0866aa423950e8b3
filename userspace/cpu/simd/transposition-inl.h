// SPDX-License-Identifier: MIT
// This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

// The pitches are in bytes. The inner loop takes the longer side.
template <typename T>
HWY_INLINE void TransposeElements(const uint8_t* in, ptrdiff_t in_pitch, ptrdiff_t rows,
                                  ptrdiff_t columns, uint8_t* out, ptrdiff_t out_pitch) {
  constexpr ptrdiff_t kSize = sizeof(T);
  for (ptrdiff_t i = 0; rows < columns && i < rows; ++i) {
    for (ptrdiff_t j = 0; j < columns; ++j)
      std::memcpy(out + j * out_pitch + i * kSize, in + i * in_pitch + j * kSize, kSize);
  }
  for (ptrdiff_t j = 0; rows >= columns && j < columns; ++j) {
    for (ptrdiff_t i = 0; i < rows; ++i)
      std::memcpy(out + j * out_pitch + i * kSize, in + i * in_pitch + j * kSize, kSize);
  }
}

// Transposes a square whose rows have 16 bytes. Each round interleaves the upper half of the rows
// with the lower, as a perfect shuffle does.
template <typename T>
HWY_INLINE void TransposeSquare(const uint8_t* in, ptrdiff_t in_pitch, uint8_t* out,
                                ptrdiff_t out_pitch) {
  constexpr int kSide = 16 / sizeof(T);
#if HWY_TARGET == HWY_SCALAR
  TransposeElements<T>(in, in_pitch, kSide, kSide, out, out_pitch);
#else
  const hn::FixedTag<T, kSide> d;
  const hn::FixedTag<uint8_t, 16> bytes;
  hn::Vec<decltype(d)> rows[kSide], shuffled[kSide];
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i) rows[i] = hn::BitCast(d, hn::LoadU(bytes, in + i * in_pitch));
  constexpr int kRounds = std::countr_zero(unsigned{kSide});
  HWY_UNROLL(4)
  for (int round = 0; round < kRounds; ++round) {
    HWY_UNROLL(8)
    for (int i = 0; i < kSide / 2; ++i) {
      shuffled[2 * i] = hn::InterleaveLower(d, rows[i], rows[i + kSide / 2]);
      shuffled[2 * i + 1] = hn::InterleaveUpper(d, rows[i], rows[i + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kSide; ++i) rows[i] = shuffled[i];
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i)
    hn::StoreU(hn::BitCast(bytes, rows[i]), bytes, out + i * out_pitch);
#endif
}

template <typename T>
HWY_FLATTEN void TransposeMatrix(const uint8_t* in, ptrdiff_t in_pitch, size_t rows, size_t columns,
                                 uint8_t* out, ptrdiff_t out_pitch) {
  constexpr ptrdiff_t kSize = sizeof(T), kSide = 16 / kSize, kBand = 4 * kSide;
  in_pitch *= kSize;
  out_pitch *= kSize;
  const ptrdiff_t height = rows, width = columns;
  if (height < kSide || width < kSide)
    return TransposeElements<T>(in, in_pitch, height, width, out, out_pitch);
  // A band of rows fills whole cache lines of the output. The last squares overlap earlier ones.
  for (ptrdiff_t band = 0; band < height; band += kBand) {
    for (ptrdiff_t column = 0; column < width; column += kSide) {
      for (ptrdiff_t row = band; row < std::min(band + kBand, height); row += kSide) {
        const ptrdiff_t i = std::min(row, height - kSide), j = std::min(column, width - kSide);
        TransposeSquare<T>(in + i * in_pitch + j * kSize, in_pitch, out + j * out_pitch + i * kSize,
                           out_pitch);
      }
    }
  }
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
