// SPDX-License-Identifier: MIT
#pragma once

#include <xf86drm.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "uapi/drm/rocket_accel.h"
#include "userspace/base/error.h"

namespace rocket {

// The driver ends every job by itself, so a wait needs no deadline.
inline constexpr int64_t kNoDeadline = INT64_MAX;

// Linux 6.18's PREP_BO succeeds with a positive number.
inline void Ioctl(int fd, unsigned long request, void* args, const char* action) {
  if (drmIoctl(fd, request, args) == -1) {
    Fail(ErrorKind::kDevice, "cannot {}: {}", action, std::strerror(errno));
  }
}

template <typename T>
uint64_t UserPointer(const std::vector<T>& array) {
  return reinterpret_cast<uintptr_t>(array.data());
}

}  // namespace rocket
