// SPDX-License-Identifier: MIT
// Highway's conversions lose infinities and NaN on some targets, so these use the CPU's own.
#include "userspace/base/half.h"

#include <cstring>

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace rocket {

void NarrowToHalves(const float* from, size_t count, uint8_t* to) {
  size_t i = 0;
#ifdef __aarch64__
  for (; i + 4 <= count; i += 4)
    vst1_u8(to + 2 * i, vreinterpret_u8_f16(vcvt_f16_f32(vld1q_f32(from + i))));
#endif
  for (; i < count; ++i) {
    const uint16_t half = ToHalf(from[i]);
    std::memcpy(to + 2 * i, &half, sizeof(half));
  }
}

void WidenHalves(const uint8_t* from, size_t count, float* to) {
  size_t i = 0;
#ifdef __aarch64__
  for (; i + 4 <= count; i += 4)
    vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from + 2 * i))));
#endif
  for (; i < count; ++i) {
    uint16_t half = 0;
    std::memcpy(&half, from + 2 * i, sizeof(half));
    to[i] = FromHalf(half);
  }
}

}  // namespace rocket
