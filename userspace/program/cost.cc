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

double CopyTime(int64_t bytes) { return bytes / 7500.0; }

double PackTime(int64_t read_bytes, int64_t written_bytes) {
  return (0.85 * read_bytes + 0.31 * written_bytes) / 1024;
}

double RotateTime(int64_t elements) { return 14.0 * elements / 2200; }

double JoinTime(int64_t sums) { return 1.5 * sums / 2200 + CopyTime(4 * sums); }

double CpuTime(int64_t elements, int64_t macs) { return 3.3 * elements / 1024 + macs / 7900.0; }

double CpuTime(std::span<const Tensor> tensors, const Operator& op) {
  const Tensor& output = tensors[op.output()];
  if (op.As<Reshape>()) return CopyTime(output.bytes());
  size_t elements = output.elements();
  // A gather and a slice read only what they write.
  if (!op.traits().reads_part) {
    for (const TensorId id : op.inputs) elements = std::max(elements, tensors[id].elements());
  }
  // A norm goes over each row twice.
  return CpuTime(op.As<Norm>() ? 2 * elements : elements, MultiplyAccumulates(tensors, op));
}

}  // namespace rocket::cost
