// SPDX-License-Identifier: MIT
#include "userspace/base/usage.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

#include "userspace/base/file.h"

namespace rocket {

Usage* MapUsage(const char* path) {
  const FileDescriptor file(path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK));
  // A process may outlive `rocket exec`, after which the path could lead to anybody's file. Only
  // ours has these seals and this size.
  struct stat status {};
  if (fcntl(file.get(), F_GET_SEALS) != (F_SEAL_SHRINK | F_SEAL_GROW) ||
      fstat(file.get(), &status) != 0 || status.st_size != sizeof(Usage))
    return nullptr;
  void* const map = mmap(nullptr, sizeof(Usage), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return map == MAP_FAILED ? nullptr : static_cast<Usage*>(map);
}

Usage* SharedUsage() {
  static Usage* const usage = MapUsage(std::getenv(kUsageVariable));
  return usage;
}

}  // namespace rocket
