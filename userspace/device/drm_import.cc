// SPDX-License-Identifier: MIT
#include "userspace/device/drm_import.h"

#include <fcntl.h>

#include "userspace/device/drm_ioctl.h"

namespace rocket {
namespace {

uint32_t ImportInto(int fd, const DmaBuf& memory) {
  drm_prime_handle args{.fd = memory.fd()};
  Ioctl(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &args, "import a dma-buf");
  return args.handle;
}

}  // namespace

class DrmImports::Imported : public ImportedBuffer {
 public:
  Imported(DrmImports& owner, const DmaBuf& memory, size_t offset, const drm_rocket_query_bo& bo)
      : ImportedBuffer(memory.size() - offset, bo.dma_address + offset),
        owner_(owner),
        memory_(memory),
        handle_(bo.handle) {}
  ~Imported() override { owner_.Release(handle_); }

  uint32_t handle() const { return handle_; }
  void HandToDevice() override { owner_.CleanCache(memory_); }

 private:
  DrmImports& owner_;
  const DmaBuf& memory_;
  uint32_t handle_;
};

std::unique_ptr<ImportedBuffer> DrmImports::Import(const DmaBuf& memory, size_t offset) {
  const std::lock_guard lock(mutex_);
  if (!second_file_ || second_file_->get() < 0)
    second_file_.emplace(open(path_.c_str(), O_RDWR | O_CLOEXEC));
  if (second_file_->get() < 0)
    Fail(ErrorKind::kDevice, "cannot open {} again: {}", path_, std::strerror(errno));
  drm_rocket_query_bo bo{.handle = ImportInto(fd_, memory)};
  Ioctl(fd_, DRM_IOCTL_ROCKET_QUERY_BO, &bo, "find an imported buffer");
  ++users_[bo.handle];
  return std::make_unique<Imported>(*this, memory, offset, bo);
}

std::optional<uint32_t> DrmImports::HandleOf(const Buffer& buffer) {
  const auto* imported = dynamic_cast<const Imported*>(&buffer);
  return imported != nullptr ? std::optional(imported->handle()) : std::nullopt;
}

void DrmImports::Release(uint32_t handle) {
  const std::lock_guard lock(mutex_);
  if (--users_.at(handle) > 0) return;
  users_.erase(handle);
  drmCloseBufferHandle(fd_, handle);
}

// The drivers of USB cameras fill frames with the CPU, and their exporter has no call that cleans
// the cache. Every exporter cleans it for a new attachment, so a second file imports it briefly.
void DrmImports::CleanCache(const DmaBuf& memory) {
  const std::lock_guard lock(mutex_);
  const int fd = second_file_.value().get();
  drmCloseBufferHandle(fd, ImportInto(fd, memory));
}

}  // namespace rocket
