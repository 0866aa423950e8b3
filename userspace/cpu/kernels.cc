// SPDX-License-Identifier: MIT
#include "userspace/cpu/kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "userspace/base/half.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace rocket::cpu {
namespace {

namespace scalar {

void Copy(const uint8_t* from, uint8_t* to, size_t count, uint8_t flip) {
  for (size_t i = 0; i < count; ++i) to[i] = from[i] ^ flip;
}

void ToAtoms(const uint8_t* from, size_t pitch, size_t lanes, uint8_t* to, size_t count,
             uint8_t flip, uint8_t fill) {
  for (size_t i = 0; i < count; ++i) {
    std::memset(to + 16 * i, fill, 16);
    Copy(from + i * pitch, to + 16 * i, lanes, flip);
  }
}

void FromAtoms(const uint8_t* from, uint8_t* to, size_t pitch, size_t lanes, size_t count,
               uint8_t flip) {
  for (size_t i = 0; i < count; ++i) Copy(from + 16 * i, to + i * pitch, lanes, flip);
}

void InterleaveFrom(size_t first, const uint8_t* from, uint8_t* to, size_t count) {
  for (size_t i = first; i < count; ++i) {
    for (size_t plane = 0; plane < 3; ++plane) to[3 * i + plane] = from[plane * count + i];
  }
}

void Interleave(const uint8_t* from, uint8_t* to, size_t count) {
  InterleaveFrom(0, from, to, count);
}

void LookUp(const uint8_t* table, const uint8_t* from, uint8_t* to, size_t count) {
  for (size_t i = 0; i < count; ++i) to[i] = table[from[i]];
}

void ToHalves(const float* from, uint8_t* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const uint16_t half = ToHalf(std::abs(from[i]) < 0x1p-14f ? 0 : from[i]);
    std::memcpy(to + 2 * i, &half, 2);
  }
}

}  // namespace scalar

#ifdef __aarch64__
// Each of these leaves the last few elements to its scalar version.
namespace fast {

void Copy(const uint8_t* from, uint8_t* to, size_t count, uint8_t flip) {
  const uint8x16_t mask = vdupq_n_u8(flip);
  for (; count >= 32; count -= 32, from += 32, to += 32) {
    const uint8x16_t low = vld1q_u8(from), high = vld1q_u8(from + 16);
    vst1q_u8(to, veorq_u8(low, mask));
    vst1q_u8(to + 16, veorq_u8(high, mask));
  }
  scalar::Copy(from, to, count, flip);
}

// Counts the runs from which 16 bytes can be loaded without passing the last run's end.
size_t WholeLoads(size_t pitch, size_t lanes, size_t count) {
  return count - std::min(count, (16 - lanes + pitch - 1) / pitch);
}

uint8x16_t FirstLanes(size_t lanes) {
  constexpr uint8_t kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return vcltq_u8(vld1q_u8(kIndices), vdupq_n_u8(lanes));
}

void ToAtoms(const uint8_t* from, size_t pitch, size_t lanes, uint8_t* to, size_t count,
             uint8_t flip, uint8_t fill) {
  const uint8x16_t live = FirstLanes(lanes),
                   mask = vbslq_u8(live, vdupq_n_u8(flip), vdupq_n_u8(fill));
  const size_t whole = WholeLoads(pitch, lanes, count);
  for (size_t i = 0; i < whole; ++i)
    vst1q_u8(to + 16 * i, veorq_u8(vandq_u8(vld1q_u8(from + i * pitch), live), mask));
  if (whole < count)
    scalar::ToAtoms(from + whole * pitch, pitch, lanes, to + 16 * whole, count - whole, flip, fill);
}

void FromAtoms(const uint8_t* from, uint8_t* to, size_t pitch, size_t lanes, size_t count,
               uint8_t flip) {
  const uint8x16_t live = FirstLanes(lanes), mask = vdupq_n_u8(flip);
  const size_t whole = WholeLoads(pitch, lanes, count);
  for (size_t i = 0; i < whole; ++i) {
    const uint8x16_t atom = veorq_u8(vld1q_u8(from + 16 * i), mask);
    vst1q_u8(to + i * pitch, lanes == 16 ? atom : vbslq_u8(live, atom, vld1q_u8(to + i * pitch)));
  }
  if (whole < count)
    scalar::FromAtoms(from + 16 * whole, to + whole * pitch, pitch, lanes, count - whole, flip);
}

void Interleave(const uint8_t* from, uint8_t* to, size_t count) {
  size_t i = 0;
  for (; i + 16 <= count; i += 16) {
    vst3q_u8(to + 3 * i, (uint8x16x3_t{vld1q_u8(from + i), vld1q_u8(from + count + i),
                                       vld1q_u8(from + 2 * count + i)}));
  }
  scalar::InterleaveFrom(i, from, to, count);
}

void LookUp(const uint8_t* table, const uint8_t* from, uint8_t* to, size_t count) {
  const uint8x16x4_t quarters[] = {vld1q_u8_x4(table), vld1q_u8_x4(table + 64),
                                   vld1q_u8_x4(table + 128), vld1q_u8_x4(table + 192)};
  for (; count >= 16; count -= 16, from += 16, to += 16) {
    uint8x16_t index = vld1q_u8(from), result = vqtbl4q_u8(quarters[0], index);
    for (int quarter = 1; quarter < 4; ++quarter) {
      index = vsubq_u8(index, vdupq_n_u8(64));
      result = vqtbx4q_u8(result, quarters[quarter], index);
    }
    vst1q_u8(to, result);
  }
  scalar::LookUp(table, from, to, count);
}

void ToHalves(const float* from, uint8_t* to, size_t count) {
  for (; count >= 4; count -= 4, from += 4, to += 8) {
    const float32x4_t reals = vld1q_f32(from);
    const uint32x4_t kept =
        vandq_u32(vreinterpretq_u32_f32(reals), vcageq_f32(reals, vdupq_n_f32(0x1p-14f)));
    vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(vreinterpretq_f32_u32(kept))));
  }
  scalar::ToHalves(from, to, count);
}

}  // namespace fast
#else
namespace fast = scalar;
#endif

}  // namespace

const Kernels kScalarKernels{scalar::Copy,       scalar::ToAtoms, scalar::FromAtoms,
                             scalar::Interleave, scalar::LookUp,  scalar::ToHalves};
const Kernels kKernels{fast::Copy,       fast::ToAtoms, fast::FromAtoms,
                       fast::Interleave, fast::LookUp,  fast::ToHalves};

}  // namespace rocket::cpu
