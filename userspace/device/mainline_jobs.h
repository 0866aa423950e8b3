// SPDX-License-Identifier: MIT
#pragma once

#include <mutex>

#include "userspace/base/file.h"
#include "userspace/device/drm_buffer.h"

namespace rocket {

// Runs jobs through a driver that has only mainline's ioctls, none of which says that a job failed
// or was refused. So each job ends in a task that copies a new number within a marker buffer. On a
// chip that has no such task, only the fence of that buffer tells.
class MainlineJobs {
 public:
  MainlineJobs(int fd, const hw::Chip& chip);

  // It submits a job for each run of tasks between two `cuts`.
  JobResult Run(const std::vector<drm_rocket_task>& tasks, std::span<const size_t> cuts,
                const std::vector<uint32_t>& reads, std::vector<uint32_t> writes);

 private:
  bool Completes(std::vector<drm_rocket_task> tasks, const std::vector<uint32_t>& reads,
                 const std::vector<uint32_t>& writes);

  int fd_;
  std::mutex mutex_;  // The marker shows only the latest job's fence.
  // As the file's first buffer, it also keeps real data off address 0.
  DrmBuffer marker_;
  FileDescriptor marker_file_;
  std::optional<drm_rocket_task> witness_;
  uint64_t serial_ = 0;
};

}  // namespace rocket
