// SPDX-License-Identifier: MIT
// What the loops share. This is a part of loops-inl.h.

namespace rocket::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using OneFloat = hn::CappedTag<float, 1>;
using Vector = hn::Vec<Floats>;
inline constexpr size_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vector All(float value) { return hn::Set(Floats(), value); }

// Highway's Min() and Max() treat NaN differently on each target, so these three compare.
template <typename V>
HWY_INLINE V Clamped(V x, V low, V high) {
  // AVX2's give their second operand if either is NaN.
  if constexpr (HWY_TARGET == HWY_AVX2) return hn::Min(high, hn::Max(low, x));
  x = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Gt(x, high), high, x);
}
template <typename V>
HWY_INLINE V Larger(V x, V y) {
  return hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
}
template <typename V>
HWY_INLINE V Smaller(V x, V y) {
  return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
}

// Calls `body(tag, index)` for each whole vector, and then for each element that is left.
template <typename T = float, typename Body>
HWY_INLINE void ForLanes(size_t count, Body body) {
  constexpr size_t kWidth = hn::MaxLanes(hn::ScalableTag<T>());
  size_t i = 0;
  for (; i + kWidth <= count; i += kWidth) body(hn::ScalableTag<T>(), i);
  if constexpr (kWidth > 1) {
    for (; i < count; ++i) body(hn::CappedTag<T, 1>(), i);
  }
}

// Applies a costly function of whole vectors. The last few elements are padded to one.
template <typename Apply>
HWY_INLINE void MapVectors(const float* in, size_t count, float* out, Apply apply) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreU(apply(hn::LoadU(Floats(), in + i)), Floats(), out + i);
  if (i == count) return;
  float rest[kLanes] = {};
  std::memcpy(rest, in + i, (count - i) * sizeof(float));
  hn::StoreU(apply(hn::LoadU(Floats(), rest)), Floats(), rest);
  std::memcpy(out + i, rest, (count - i) * sizeof(float));
}

// Loads floats from any alignment.
template <typename D>
HWY_INLINE hn::Vec<D> LoadBytes(D d, const uint8_t* bytes) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    float value;
    std::memcpy(&value, bytes, sizeof(value));
    return hn::Set(d, value);
  } else {
    return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), bytes));
  }
}

template <typename D>
HWY_INLINE void StoreBytes(hn::Vec<D> values, D /*d*/, uint8_t* bytes) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    const auto value = hn::GetLane(values);
    std::memcpy(bytes, &value, sizeof(value));
  } else {
    const hn::Repartition<uint8_t, D> tag;
    hn::StoreU(hn::BitCast(tag, values), tag, bytes);
  }
}

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
