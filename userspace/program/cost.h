// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>

// Modelled times, in microseconds. docs/performance.md has the source and the error of each term.
namespace rocket::cost {

// The driver's default clock.
inline constexpr double kUsualMhz = 500;
inline constexpr int kMacsPerCycle = 1024;

// Fitted by tools/performance to others' measurements, and never to our own results.
inline constexpr double kTaskTime = 15.6;
inline constexpr double kWeightRate = 10800;  // In bytes a microsecond, like the next two.
inline constexpr double kReadRate = 10800;
inline constexpr double kWriteRate = 7290;
inline constexpr double kUnhidden = 0.43;  // The share of the shorter of two overlapping times.
inline constexpr double kDepthwiseMacsPerCycle = 88.2;

// From one queued job's end to the next one's start.
inline constexpr double kHandOver = 30;

// What tasks make the NPU do.
struct Traffic {
  int64_t tasks = 0;
  int64_t direct_macs = 0;  // As programmed, padding included. One in fp16 counts twice.
  int64_t depthwise_macs = 0;
  int64_t weight_bytes = 0;  // With coefficients and tables.
  int64_t read_bytes = 0;
  int64_t written_bytes = 0;

  double cycles() const {
    return 1.0 * direct_macs / kMacsPerCycle + depthwise_macs / kDepthwiseMacsPerCycle;
  }
  int64_t bytes() const { return weight_bytes + read_bytes + written_bytes; }
  Traffic& operator+=(const Traffic& other);
};

double TaskTime(const Traffic& task, double mhz = kUsualMhz);
// At the quickest rate that has been measured. Two cores share it.
double MemoryTime(const Traffic& traffic);
double SubmitTime(int64_t buffers);
double SyncTime(int64_t bytes);
double CopyTime(int64_t bytes);
// Between the model's layout and the NPU's.
double PackTime(int64_t read_bytes, int64_t written_bytes);
double CpuTime(int64_t elements, int64_t macs);

}  // namespace rocket::cost
