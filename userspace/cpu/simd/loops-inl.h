// SPDX-License-Identifier: MIT
// This file is included once for each target, and so is each of its parts. None has a guard.

// clang-format off
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
#include "userspace/cpu/simd/vectors-inl.h"
#include "userspace/cpu/simd/functions-inl.h"
#include "userspace/cpu/simd/elementwise-inl.h"
#include "userspace/cpu/simd/rows-inl.h"
#include "userspace/cpu/simd/products-inl.h"
#include "userspace/cpu/simd/windows-inl.h"
#include "userspace/cpu/simd/quantisation-inl.h"
#include "userspace/cpu/simd/rotation-inl.h"
#include "userspace/cpu/simd/transposition-inl.h"
HWY_AFTER_NAMESPACE();
// clang-format on

namespace rocket::cpu::simd::HWY_NAMESPACE {

inline constexpr Loops kLoops{.target = HWY_STR(HWY_NAMESPACE),
                              .multiply = MultiplyRows<float, float>,
                              .multiply_integers = MultiplyRows<int16_t, int32_t>,
                              .dots = Dots,
                              .transpose = TransposeMatrix<uint32_t>,
                              .transpose_bytes = TransposeMatrix<uint8_t>,
                              .depthwise = Slide<Taps::kWeighted>,
                              .average_pool = Slide<Taps::kAveraged>,
                              .max_pool = Slide<Taps::kLargest>,
                              .blend = BlendRuns,
                              .map = Map,
                              .combine = CombineRows,
                              .fold_row = FoldRow,
                              .fold_columns = FoldColumns,
                              .softmax = SoftmaxRow,
                              .scale_scores = ScaleScores,
                              .power_halves = PowerHalves,
                              .normalise = NormaliseRow,
                              .quantise = Quantise,
                              .dequantise = Dequantise,
                              .quantise_doubles = QuantiseDoubles,
                              .sums_to_steps = SumsToSteps,
                              .sums_to_floats = SumsToFloats,
                              .truncate = Truncate,
                              .split_halves = SplitHalves,
                              .hadamard = Hadamard,
                              .largest_magnitude = LargestMagnitude,
                              .split_integers = SplitIntegers,
                              .join_sums = JoinSums};

}  // namespace rocket::cpu::simd::HWY_NAMESPACE
