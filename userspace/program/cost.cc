// SPDX-License-Identifier: MIT
#include "userspace/program/cost.h"

#include <algorithm>

#include "userspace/program/footprint.h"

namespace rocket::cost {

namespace cna = hw::rk3576::cna;
namespace core = hw::rk3576::core;

Traffic& Traffic::operator+=(const Traffic& other) {
  tasks += other.tasks;
  direct_macs += other.direct_macs;
  depthwise_macs += other.depthwise_macs;
  weight_bytes += other.weight_bytes;
  read_bytes += other.read_bytes;
  written_bytes += other.written_bytes;
  return *this;
}

Traffic TrafficOf(const TaskFields& task) {
  Traffic traffic{.tasks = 1, .weight_bytes = 8 * std::ssize(task.table_entries())};
  for (const Access& access : AccessesOf(task)) {
    const bool features = access.base == &cna::kFeatureAddress ||
                          access.base == &hw::rk3576::dpu_rdma::kSourceAddress ||
                          access.base == &hw::rk3576::dpu_rdma::kEwAddress ||
                          access.base == &hw::rk3576::ppu_rdma::kSourceAddress;
    (access.writes ? traffic.written_bytes
     : features    ? traffic.read_bytes
                   : traffic.weight_bytes) += access.size;
  }
  if (!task.Enables(cna::kBlock)) return traffic;
  const bool halves = task[cna::kInputPrecision] != 0;
  const int64_t taps = task[core::kWidth] * task[core::kHeight] * task[cna::kKernelWidth] *
                       task[cna::kKernelHeight] * (halves ? 2 : 1);
  if (task[core::kDepthwise]) {
    traffic.depthwise_macs = taps * RoundUp(task[core::kChannels], halves ? 8 : 16);
  } else {
    const int64_t depth = task[cna::kPackedEnable] ? 4 : RoundUp(task[cna::kFetchChannels], 32);
    // Only a stream that no NPU could run has more.
    traffic.direct_macs =
        std::min(1.0 * taps * depth * RoundUp(task[core::kChannels], halves ? 16 : 32), 0x1p44);
  }
  return traffic;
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
