// SPDX-License-Identifier: MIT
#pragma once

#include "uapi/drm/rocket_accel.h"
#include "userspace/device/device.h"

namespace rocket {

// A GEM buffer of an open node. Without `ranged`, every sync takes all of it.
class DrmBuffer : public Buffer {
 public:
  DrmBuffer(int fd, size_t size, bool ranged);
  ~DrmBuffer() override;

  uint32_t handle() const { return handle_; }

 private:
  DrmBuffer(int fd, const drm_rocket_create_bo& bo, bool ranged);

  ByteSpan SyncForHost(size_t offset, size_t size) override;
  void SyncForDevice(size_t offset, size_t size) override;
  void SyncRange(size_t offset, size_t size, uint32_t direction, const char* action);

  int fd_;
  uint32_t handle_;
  bool ranged_;
  void* map_;
};

}  // namespace rocket
