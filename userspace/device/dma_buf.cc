// SPDX-License-Identifier: MIT
#include "userspace/device/dma_buf.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/mman.h>

#include "userspace/device/drm_ioctl.h"

namespace rocket {

DmaBuf::DmaBuf(int fd) : file_(fcntl(fd, F_DUPFD_CLOEXEC, 0)) {
  struct stat status {};
  Require(file_.get() >= 0 && fstat(file_.get(), &status) == 0,
          "the descriptor {} cannot be used: {}", fd, std::strerror(errno));
  Require(status.st_size > 0 && !S_ISDIR(status.st_mode), "the descriptor {} is no dma-buf", fd);
  size_ = status.st_size;
}

DmaBuf::~DmaBuf() {
  if (map_ != nullptr) munmap(map_, size_);
}

bool DmaBuf::writable() const { return (fcntl(fd(), F_GETFL) & O_ACCMODE) == O_RDWR; }

void DmaBuf::Read(FunctionRef<ByteView> reader) const {
  Access(DMA_BUF_SYNC_READ, [&](ByteSpan bytes) { reader(bytes); });
}

// What lies between the rows must be kept, so the cache is made fresh first.
void DmaBuf::Write(FunctionRef<ByteSpan> writer) const { Access(DMA_BUF_SYNC_RW, writer); }

void DmaBuf::Access(uint64_t direction, FunctionRef<ByteSpan> body) const {
  if (map_ == nullptr) {
    const int protection = writable() ? PROT_READ | PROT_WRITE : PROT_READ;
    void* const map = mmap(nullptr, size_, protection, MAP_SHARED, fd(), 0);
    Require(map != MAP_FAILED, "the dma-buf cannot be mapped: {}", std::strerror(errno));
    map_ = map;
  }
  Sync(DMA_BUF_SYNC_START | direction);
  body({static_cast<uint8_t*>(map_), size_});
  Sync(DMA_BUF_SYNC_END | direction);
}

void DmaBuf::Flush() const { Sync(DMA_BUF_SYNC_END | DMA_BUF_SYNC_WRITE); }

void DmaBuf::Sync(uint64_t flags) const {
  dma_buf_sync args{flags};
  // An ordinary file does not know the call, and needs none.
  if (drmIoctl(fd(), DMA_BUF_IOCTL_SYNC, &args) != 0 && errno != ENOTTY)
    Fail(ErrorKind::kDevice, "cannot sync a dma-buf: {}", std::strerror(errno));
}

}  // namespace rocket
