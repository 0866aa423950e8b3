// SPDX-License-Identifier: MIT
#include "userspace/program/cost.h"

#include <algorithm>

namespace rocket::cost {

Traffic& Traffic::operator+=(const Traffic& other) {
  tasks += other.tasks;
  direct_macs += other.direct_macs;
  depthwise_macs += other.depthwise_macs;
  weight_bytes += other.weight_bytes;
  read_bytes += other.read_bytes;
  written_bytes += other.written_bytes;
  return *this;
}

double TaskTime(const Traffic& task, double mhz) {
  const double streams = std::max(
      {task.cycles() / mhz, task.weight_bytes / kWeightRate, task.written_bytes / kWriteRate});
  const double fetch = task.read_bytes / kReadRate;
  return kTaskTime + std::max(streams, fetch) + kUnhidden * std::min(streams, fetch);
}

double MemoryTime(const Traffic& traffic) { return traffic.bytes() / kWeightRate; }

double SubmitTime(int64_t buffers) { return 55 + 0.7 * buffers; }

double SyncTime(int64_t bytes) { return 1.2 + 0.097 * bytes / 1024; }

double CopyTime(int64_t bytes) { return bytes / 7500.0; }

double PackTime(int64_t read_bytes, int64_t written_bytes) {
  return (0.85 * read_bytes + 0.31 * written_bytes) / 1024;
}

double CpuTime(int64_t elements, int64_t macs) { return 3.3 * elements / 1024 + macs / 7900.0; }

}  // namespace rocket::cost
