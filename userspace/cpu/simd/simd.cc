// SPDX-License-Identifier: MIT
// Compiles the loops for each target. Only Highway's headers are used, so a board needs no library
// of it, and the choice between the targets is made here.
#include "userspace/cpu/simd/simd.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numbers>
#include <type_traits>

// Highway's assertions would need its library.
#define HWY_IS_DEBUG_BUILD 0
#include <hwy/detect_compiler_arch.h>

// The loops need vectors of a fixed width, and of at most eight floats.
#ifdef __x86_64__
#define HWY_DISABLED_TARGETS ((HWY_AVX2 - 1) | HWY_SSE4 | HWY_SSSE3)
#else
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_COMPILE_ONLY_STATIC
#endif

#define HWY_TARGET_INCLUDE "userspace/cpu/simd/loops-inl.h"
#include <hwy/foreach_target.h>

#include "userspace/cpu/simd/loops-inl.h"

namespace rocket::cpu::simd {

const Loops& Baseline() { return HWY_NAMESPACE::kLoops; }

const Loops& Best() {
#if HWY_TARGETS & HWY_AVX2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    return N_AVX2::kLoops;
  }
#endif
  return Baseline();
}

}  // namespace rocket::cpu::simd
