// SPDX-License-Identifier: MIT
#pragma once

#include <mutex>

#include "userspace/base/file.h"
#include "userspace/device/drm_buffer.h"

namespace rocket {

// Runs jobs through a driver that has only mainline's ioctls, none of which says that a job failed.
// Only the job's fence says so. To get at that fence, every job claims to write a marker buffer.
class MainlineJobs {
 public:
  explicit MainlineJobs(int fd);

  JobResult Run(const std::vector<drm_rocket_task>& tasks, const std::vector<uint32_t>& reads,
                std::vector<uint32_t> writes);

 private:
  int fd_;
  std::mutex mutex_;  // The marker shows only the latest job's fence.
  // As the file's first buffer, it also keeps real data off address 0.
  DrmBuffer marker_;
  FileDescriptor marker_file_;
};

}  // namespace rocket
