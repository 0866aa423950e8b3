// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/plain_stage.h"

#include "userspace/sim/common/vector.h"

namespace rocket::sim::rk3576 {

ROCKET_WIDE bool ConvertPixels(const PlainStage& given, const int32_t* products, size_t pitch,
                               const int32_t* input_sums, size_t pixels, uint8_t* atoms) {
  // Adding this rounds a double, since a number of this size has no bits for a fraction.
  constexpr double kRounder = 0x1.8p52;
  const PlainStage stage = given;
  double lowest[PlainStage::kLanes] = {}, highest[PlainStage::kLanes] = {};
  for (size_t pixel = 0; pixel < pixels; ++pixel, products += pitch) {
    const double input_sum = input_sums[pixel];
    int32_t results[PlainStage::kLanes];
#pragma GCC unroll 1
    for (int lane = 0; lane < PlainStage::kLanes; ++lane) {
      const double sum =
          products[lane] + stage.biases[lane] + stage.input_sum_factors[lane] * input_sum;
      lowest[lane] = sum < lowest[lane] ? sum : lowest[lane];
      highest[lane] = sum > highest[lane] ? sum : highest[lane];
      double value =
          sum * stage.gains[lane] * (sum < 0 ? stage.negative_factor : stage.positive_factor) +
          kRounder - kRounder;
      value = value < stage.least ? stage.least : value;
      value = value > stage.most ? stage.most : value;
      value = value * stage.multiplier + kRounder - kRounder + stage.offset;
      value = value < -128 ? -128 : value;
      results[lane] = static_cast<int32_t>(value > 127 ? 127 : value);
    }
    std::copy_n(results, PlainStage::kLanes, atoms + pixel * PlainStage::kLanes);
  }
  return std::ranges::min(lowest) >= INT32_MIN && std::ranges::max(highest) <= INT32_MAX;
}

}  // namespace rocket::sim::rk3576
