// SPDX-License-Identifier: MIT
#pragma once

#include "uapi/drm/rocket_accel.h"
#include "userspace/device/device.h"

namespace rocket {

// A GEM buffer of an open node. Without `ranged`, every sync covers the whole buffer.
class DrmBuffer : public Buffer {
 public:
  DrmBuffer(int fd, size_t size, bool ranged, Syncing* syncing = nullptr);
  ~DrmBuffer() override;

  uint32_t handle() const { return handle_; }

 private:
  DrmBuffer(int fd, const drm_rocket_create_bo& bo, bool ranged, Syncing* syncing);

  ByteSpan Mapped() override { return {static_cast<uint8_t*>(map_), size()}; }
  size_t SyncLines(Syncing::Direction way, std::span<const ByteRange> lines) override;

  int fd_;
  uint32_t handle_;
  bool ranged_;
  void* map_;
};

}  // namespace rocket
