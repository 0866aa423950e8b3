// SPDX-License-Identifier: MIT
// Loops in which each channel has a window of its own. This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

enum class Taps { kWeighted, kAveraged, kLargest };

// Computes `Vectors` vectors of channels from `channel` on, for `Pixels` pixels from `pixel` on.
template <Taps T, size_t Pixels, size_t Vectors, typename D>
HWY_INLINE void SlideTile(D d, const WindowRun& run, size_t pixel, size_t channel) {
  constexpr size_t kWidth = hn::MaxLanes(D());
  hn::Vec<D> results[Pixels][Vectors];
  HWY_UNROLL(4)
  for (size_t v = 0; v < Vectors; ++v) {
    const auto start = T == Taps::kWeighted ? hn::LoadU(d, run.biases + channel + v * kWidth)
                                            : hn::Set(d, T == Taps::kLargest ? -HUGE_VALF : 0);
    HWY_UNROLL(4)
    for (size_t p = 0; p < Pixels; ++p) results[p][v] = start;
  }
  for (size_t row = 0; row < run.rows; ++row) {
    size_t tap = pixel * run.pixel_step + row * run.row_step + channel;
    size_t weight = row * run.weight_row_step + channel;
    for (size_t column = run.columns; column > 0; --column) {
      HWY_UNROLL(4)
      for (size_t v = 0; v < Vectors; ++v) {
        HWY_UNROLL(4)
        for (size_t p = 0; p < Pixels; ++p) {
          const auto x = hn::LoadU(d, run.in + tap + p * run.pixel_step + v * kWidth);
          auto& result = results[p][v];
          if constexpr (T == Taps::kWeighted) {
            result = hn::MulAdd(x, hn::LoadU(d, run.weights + weight + v * kWidth), result);
          } else {
            result = T == Taps::kLargest ? Larger(x, result) : hn::Add(result, x);
          }
        }
      }
      tap += run.column_step;
      weight += run.channels;
    }
  }
  const auto low = hn::Set(d, run.clamp.low), high = hn::Set(d, run.clamp.high);
  HWY_UNROLL(4)
  for (size_t p = 0; p < Pixels; ++p) {
    HWY_UNROLL(4)
    for (size_t v = 0; v < Vectors; ++v) {
      const auto result =
          T == Taps::kAveraged ? hn::Div(results[p][v], hn::Set(d, run.divisor)) : results[p][v];
      hn::StoreU(Clamped(result, low, high), d,
                 run.out + (pixel + p) * run.channels + channel + v * kWidth);
    }
  }
}

// The last vector of channels overlaps the one before it.
template <Taps T, size_t Pixels, size_t Vectors>
HWY_INLINE void SlideChannels(const WindowRun& run, size_t pixel) {
  size_t c = 0;
  for (; c + Vectors * kLanes <= run.channels; c += Vectors * kLanes)
    SlideTile<T, Pixels, Vectors>(Floats(), run, pixel, c);
  for (; c < run.channels && run.channels >= kLanes; c += kLanes)
    SlideTile<T, Pixels, 1>(Floats(), run, pixel, std::min(c, run.channels - kLanes));
  for (; kLanes > 1 && c < run.channels; ++c) SlideTile<T, Pixels, 1>(OneFloat(), run, pixel, c);
}

template <Taps T>
void Slide(const WindowRun& given) {
  // The compiler knows that no store can change a copy.
  const WindowRun run = given;
  size_t pixel = 0;
  for (; pixel + 4 <= run.pixels; pixel += 4) SlideChannels<T, 4, 2>(run, pixel);
  for (; pixel < run.pixels; ++pixel) SlideChannels<T, 1, 4>(run, pixel);
}

HWY_FLATTEN inline void BlendRuns(const float* in, const Blend* blends, size_t count, size_t length,
                                  float* out) {
  for (size_t n = 0; n < count; ++n, out += length) {
    const Blend blend = blends[n];
    const float *first = in + blend.first, *second = blend.share == 0 ? first : in + blend.second;
    ForLanes(length, [=](auto d, size_t i) HWY_ATTR {
      const auto a = hn::LoadU(d, first + i), b = hn::LoadU(d, second + i);
      const auto mixed =
          hn::MulAdd(b, hn::Set(d, blend.share), hn::Mul(a, hn::Set(d, 1 - blend.share)));
      hn::StoreU(hn::IfThenElse(hn::Eq(a, b), a, mixed), d, out + i);
    });
  }
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
