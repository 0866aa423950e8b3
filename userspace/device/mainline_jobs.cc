// SPDX-License-Identifier: MIT
#include "userspace/device/mainline_jobs.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>

#include <chrono>

#include "userspace/device/drm_ioctl.h"

namespace rocket {
namespace {

// No job fails sooner than this.
constexpr std::chrono::milliseconds kMainlineTimeout{500};

int Export(int fd, uint32_t handle) {
  drm_prime_handle args{.handle = handle, .flags = DRM_CLOEXEC};
  Ioctl(fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &args, "export a buffer");
  return args.fd;
}

// Returns 0 until the fence has signalled. After that it is negative if the fence carries an error.
int StatusOf(const FileDescriptor& fence) {
  sync_file_info info{};
  Ioctl(fence.get(), SYNC_IOC_FILE_INFO, &info, "read a job's fence");
  return info.status;
}

}  // namespace

MainlineJobs::MainlineJobs(int fd)
    : fd_(fd), marker_(fd, 1, false), marker_file_(Export(fd, marker_.handle())) {}

JobResult MainlineJobs::Run(const std::vector<drm_rocket_task>& tasks,
                            const std::vector<uint32_t>& reads, std::vector<uint32_t> writes) {
  const std::lock_guard lock(mutex_);
  writes.push_back(marker_.handle());
  const drm_rocket_job job{.tasks = UserPointer(tasks),
                           .in_bo_handles = UserPointer(reads),
                           .out_bo_handles = UserPointer(writes),
                           .task_count = static_cast<uint32_t>(tasks.size()),
                           .task_struct_size = sizeof(drm_rocket_task),
                           .in_bo_handle_count = static_cast<uint32_t>(reads.size()),
                           .out_bo_handle_count = static_cast<uint32_t>(writes.size())};
  drm_rocket_submit submit{
      .jobs = reinterpret_cast<uintptr_t>(&job), .job_count = 1, .job_struct_size = sizeof(job)};
  const auto start = std::chrono::steady_clock::now();
  Ioctl(fd_, DRM_IOCTL_ROCKET_SUBMIT, &submit, "queue a job");

  dma_buf_export_sync_file exported{.flags = DMA_BUF_SYNC_READ};
  Ioctl(marker_file_.get(), DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &exported, "get a job's fence");
  const FileDescriptor fence(exported.fd);
  // Once a fence has signalled, a buffer hands out a stand-in for it, which lacks its error.
  if (StatusOf(fence) > 0 && std::chrono::steady_clock::now() - start >= kMainlineTimeout) {
    return {JobStatus::kStopped, 0, 0, "or this process was held up too long to learn otherwise"};
  }

  marker_.CopyOut();
  if (StatusOf(fence) > 0) return {JobStatus::kDone, 0, tasks.size()};
  return {JobStatus::kStopped, 0, 0, "this driver does not count tasks, or say which"};
}

}  // namespace rocket
