// SPDX-License-Identifier: MIT
#include "userspace/device/mainline_jobs.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>

#include <chrono>

#include "userspace/device/drm_ioctl.h"
#include "userspace/device/link.h"
#include "userspace/npu/chips.h"

namespace rocket {
namespace {

// The marker holds a number, the NPU's copy of it, and the task that makes that copy.
constexpr size_t kSerialAt = 0, kCopyAt = 64, kWitnessAt = 128, kMarkerBytes = 4096;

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

MainlineJobs::MainlineJobs(int fd, const hw::Chip& chip)
    : fd_(fd), marker_(fd, kMarkerBytes, false), marker_file_(Export(fd, marker_.handle())) {
  const std::optional<Task> copy = DecoderFor(chip).AtomCopy({0, kSerialAt}, {0, kCopyAt});
  if (!copy) return;
  Buffer* const buffers[] = {&marker_};
  const std::vector<uint64_t> words = LinkedWords(chip, *copy, buffers, std::nullopt);
  marker_.CopyIn(ToBytes(words), kWitnessAt);
  witness_ = {static_cast<uint32_t>(marker_.address() + kWitnessAt),
              static_cast<uint32_t>(words.size())};
}

JobResult MainlineJobs::Run(const std::vector<drm_rocket_task>& tasks, std::span<const size_t> cuts,
                            const std::vector<uint32_t>& reads, std::vector<uint32_t> writes) {
  const std::lock_guard lock(mutex_);
  writes.push_back(marker_.handle());
  for (size_t part = 0, first = 0; part <= cuts.size(); ++part) {
    const size_t end = part < cuts.size() ? cuts[part] : tasks.size();
    if (!Completes({tasks.begin() + first, tasks.begin() + end}, reads, writes))
      return {JobStatus::kStopped, 0, first, "this driver does not count tasks, or say which"};
    first = end;
  }
  return {JobStatus::kDone, 0, tasks.size()};
}

bool MainlineJobs::Completes(std::vector<drm_rocket_task> tasks, const std::vector<uint32_t>& reads,
                             const std::vector<uint32_t>& writes) {
  if (witness_) {
    marker_.Write(kSerialAt, sizeof(serial_), [&](ByteSpan bytes) { Store(bytes, 0, ++serial_); });
    tasks.push_back(*witness_);
  }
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
  // Reading the marker waits for the job.
  if (witness_) return Load<uint64_t>(marker_.CopyOut(), kCopyAt) == serial_;

  dma_buf_export_sync_file exported{.flags = DMA_BUF_SYNC_READ};
  Ioctl(marker_file_.get(), DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &exported, "get a job's fence");
  const FileDescriptor fence(exported.fd);
  // Once a fence has signalled, a buffer hands out a stand-in for it, which lacks its error.
  if (StatusOf(fence) > 0 && std::chrono::steady_clock::now() - start >= kMainlineTimeout)
    return false;
  marker_.CopyOut();
  return StatusOf(fence) > 0;
}

}  // namespace rocket
