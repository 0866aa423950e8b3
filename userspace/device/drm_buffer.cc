// SPDX-License-Identifier: MIT
#include "userspace/device/drm_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "userspace/device/drm_ioctl.h"

namespace rocket {
namespace {

drm_rocket_create_bo Create(int fd, size_t size) {
  Require(size > 0, "a buffer cannot be empty");
  Require(size <= UINT32_MAX, "no room for {} bytes in the NPU's address space", size);
  drm_rocket_create_bo args{.size = static_cast<uint32_t>(size)};
  Ioctl(fd, DRM_IOCTL_ROCKET_CREATE_BO, &args, "allocate an NPU buffer");
  return args;
}

}  // namespace

DrmBuffer::DrmBuffer(int fd, size_t size, bool ranged, Syncing* syncing)
    : DrmBuffer(fd, Create(fd, size), ranged, syncing) {}

DrmBuffer::DrmBuffer(int fd, const drm_rocket_create_bo& bo, bool ranged, Syncing* syncing)
    : Buffer(bo.size, bo.dma_address, syncing),
      fd_(fd),
      handle_(bo.handle),
      ranged_(ranged),
      map_(mmap(nullptr, bo.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, bo.offset)) {
  if (map_ == MAP_FAILED) {
    const int error = errno;
    drmCloseBufferHandle(fd_, handle_);
    Fail(ErrorKind::kDevice, "cannot map an NPU buffer: {}", std::strerror(error));
  }
}

DrmBuffer::~DrmBuffer() {
  munmap(map_, size());
  drmCloseBufferHandle(fd_, handle_);
}

size_t DrmBuffer::SyncLines(Syncing::Direction way, std::span<const ByteRange> lines) {
  static_assert(sizeof(ByteRange) == sizeof(drm_rocket_range) &&
                offsetof(ByteRange, size) == offsetof(drm_rocket_range, size) &&
                Syncing::kMaxRanges == DRM_ROCKET_MAX_RANGES);
  const bool to_host = way == Syncing::kToHost;
  const char* const action = to_host ? "hand a buffer to the CPU" : "hand a buffer to the NPU";
  if (ranged_ && !lines.empty()) {
    drm_rocket_sync_bo args{.ranges = reinterpret_cast<uintptr_t>(lines.data()),
                            .range_count = static_cast<uint32_t>(lines.size()),
                            .range_struct_size = sizeof(ByteRange),
                            .handle = handle_,
                            .flags = to_host ? DRM_ROCKET_SYNC_TO_CPU + 0u : DRM_ROCKET_SYNC_TO_NPU,
                            .timeout_ns = to_host ? kNoDeadline : 0};
    Ioctl(fd_, DRM_IOCTL_ROCKET_SYNC_BO, &args, action);
    size_t bytes = 0;
    for (const ByteRange& range : lines) bytes += range.size;
    return bytes;
  }
  if (to_host) {
    drm_rocket_prep_bo args{.handle = handle_, .timeout_ns = kNoDeadline};
    Ioctl(fd_, DRM_IOCTL_ROCKET_PREP_BO, &args, action);
  } else {
    drm_rocket_fini_bo args{.handle = handle_};
    Ioctl(fd_, DRM_IOCTL_ROCKET_FINI_BO, &args, action);
  }
  return RoundUp(size(), getpagesize());
}

}  // namespace rocket
