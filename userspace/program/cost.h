// SPDX-License-Identifier: MIT
// The cost model. Its times are modelled, in microseconds. docs/performance.md has the source and
// the error of each term.
#pragma once

#include <cstdint>

#include <algorithm>

#include "userspace/hw/chip.h"

namespace rocket::cost {

// This is the time from one queued job's end to the next one's start.
inline constexpr double kHandOver = 30;

// What tasks make the NPU do.
struct Traffic {
  int64_t tasks = 0;
  int64_t direct_macs = 0;  // Padding channels count too, and a product in fp16 counts twice.
  int64_t depthwise_macs = 0;
  int64_t weight_bytes = 0;  // Coefficients and tables count as weights.
  int64_t read_bytes = 0;
  int64_t written_bytes = 0;
  int64_t results = 0;  // The values that go through the DPU, with those of padding channels.

  double cycles(const hw::Chip& chip) const {
    return std::max(direct_macs / chip.rates.macs_per_cycle +
                        depthwise_macs / chip.rates.depthwise_macs_per_cycle,
                    results * chip.rates.cycles_per_result);
  }
  int64_t bytes() const { return weight_bytes + read_bytes + written_bytes; }
  Traffic& operator+=(const Traffic& other);
};

double TaskTime(const hw::Chip& chip, const Traffic& task, double mhz);
inline double TaskTime(const hw::Chip& chip, const Traffic& task) {
  return TaskTime(chip, task, chip.rates.default_mhz);
}
// Returns the time of the bytes alone, at the quickest rate that was measured for so many cores.
double MemoryTime(const hw::Chip& chip, const Traffic& traffic, int cores = 1);

// These two are the driver's work. host_cost.h has the rest of the host's.
double SubmitTime(int64_t buffers);
double SyncTime(int64_t bytes);

}  // namespace rocket::cost
