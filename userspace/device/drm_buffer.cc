// SPDX-License-Identifier: MIT
#include "userspace/device/drm_buffer.h"

#include <sys/mman.h>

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

DrmBuffer::DrmBuffer(int fd, size_t size, bool ranged) : DrmBuffer(fd, Create(fd, size), ranged) {}

DrmBuffer::DrmBuffer(int fd, const drm_rocket_create_bo& bo, bool ranged)
    : Buffer(bo.size, bo.dma_address),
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

void DrmBuffer::SyncRange(size_t offset, size_t size, uint32_t direction, const char* action) {
  if (size == 0) return;
  const drm_rocket_range range{offset, size};
  drm_rocket_sync_bo args{.ranges = reinterpret_cast<uintptr_t>(&range),
                          .range_count = 1,
                          .range_struct_size = sizeof(range),
                          .handle = handle_,
                          .flags = direction,
                          .timeout_ns = direction == DRM_ROCKET_SYNC_TO_CPU ? kNoDeadline : 0};
  Ioctl(fd_, DRM_IOCTL_ROCKET_SYNC_BO, &args, action);
}

ByteSpan DrmBuffer::SyncForHost(size_t offset, size_t size) {
  constexpr const char* kAction = "hand a buffer to the CPU";
  if (ranged_) {
    SyncRange(offset, size, DRM_ROCKET_SYNC_TO_CPU, kAction);
  } else {
    drm_rocket_prep_bo args{.handle = handle_, .timeout_ns = kNoDeadline};
    Ioctl(fd_, DRM_IOCTL_ROCKET_PREP_BO, &args, kAction);
  }
  return {static_cast<uint8_t*>(map_) + offset, size};
}

void DrmBuffer::SyncForDevice(size_t offset, size_t size) {
  constexpr const char* kAction = "hand a buffer to the NPU";
  if (ranged_) {
    SyncRange(offset, size, DRM_ROCKET_SYNC_TO_NPU, kAction);
  } else {
    drm_rocket_fini_bo args{.handle = handle_};
    Ioctl(fd_, DRM_IOCTL_ROCKET_FINI_BO, &args, kAction);
  }
}

}  // namespace rocket
