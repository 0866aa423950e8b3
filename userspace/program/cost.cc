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
  results += other.results;
  return *this;
}

double TaskTime(const hw::Chip& chip, const Traffic& task, double mhz) {
  const hw::Rates& rates = chip.rates;
  const double streams = std::max({task.cycles(chip) / mhz, task.weight_bytes / rates.weight_rate,
                                   task.written_bytes / rates.write_rate});
  const double fetch = task.read_bytes / rates.read_rate;
  return rates.task_time + std::max(streams, fetch) + rates.unhidden * std::min(streams, fetch);
}

double MemoryTime(const hw::Chip& chip, const Traffic& traffic, int cores) {
  return traffic.bytes() / std::min(cores * chip.rates.weight_rate, chip.rates.shared_rate);
}

double SubmitTime(int64_t buffers) { return 55 + 0.7 * buffers; }

double SyncTime(int64_t bytes) { return 1.2 + 0.097 * bytes / 1024; }

}  // namespace rocket::cost
