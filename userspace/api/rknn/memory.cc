// SPDX-License-Identifier: MIT
#include "userspace/api/rknn/memory.h"

#include <fcntl.h>
#include <linux/dma-heap.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "userspace/api/rknn/calls.h"

namespace rocket::rknn_api {
namespace {

// It is never freed, since a program may call the API while its own statics are destroyed.
Table<const rknn_tensor_mem*, Memory>& Memories() {
  static auto* const table =
      new Table<const rknn_tensor_mem*, Memory>("memory", RKNN_ERR_PARAM_INVALID);
  return *table;
}

// Other devices can use only a dma-buf. Without the right to make one, the CPU can use a memfd.
int AllocateFile(size_t size) {
  const FileDescriptor heap(open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC));
  dma_heap_allocation_data request{.len = size, .fd_flags = O_RDWR | O_CLOEXEC};
  if (heap.get() >= 0 && ioctl(heap.get(), DMA_HEAP_IOCTL_ALLOC, &request) == 0) return request.fd;
  const FileDescriptor file(memfd_create("rknn", MFD_CLOEXEC));
  Require(file.get() >= 0 && fallocate(file.get(), 0, 0, size) == 0, "cannot allocate {} bytes: {}",
          size, std::strerror(errno));
  return fcntl(file.get(), F_DUPFD_CLOEXEC, 0);
}

template <typename Make>
rknn_tensor_mem* CreateMemory(const char* call, Make make) {
  rknn_tensor_mem* shown = nullptr;
  Guard(call, RKNN_ERR_FAIL, [&] {
    const std::shared_ptr<Memory> memory = make();
    Memories().Add(memory->shown(), memory);
    shown = memory->shown();
  });
  return shown;
}

rknn_tensor_mem* Allocate(const char* call, uint64_t size) {
  return CreateMemory(call, [&] {
    Require(size > 0 && size <= UINT32_MAX, "the size must be from 1 to {}, not {}", UINT32_MAX,
            size);
    return std::make_shared<Memory>(FileDescriptor(AllocateFile(size)).get(), nullptr, size, 0);
  });
}

rknn_tensor_mem* RefuseAddress(const char* call) {
  return CreateMemory(call, []() -> std::shared_ptr<Memory> {
    Fail(ErrorKind::kUnsupported,
         "it is not supported, since the driver takes only dma-bufs; use rknn_create_mem_from_fd");
  });
}

}  // namespace

Memory::Memory(int fd, void* mapping, size_t size, int64_t offset)
    : buffer_(fd), offset_(offset), size_(size) {
  Require(offset >= 0 && size > 0 && offset_ + size <= buffer_.size(),
          "{} bytes from offset {} do not lie in the descriptor's {}", size, offset,
          buffer_.size());
  // This maps the buffer, so that later calls change nothing in it.
  buffer_.Read([&](ByteView bytes) {
    if (mapping == nullptr) mapping = const_cast<uint8_t*>(bytes.data());
  });
  shown_ = {static_cast<uint8_t*>(mapping) + offset, 0, buffer_.fd(), static_cast<int32_t>(offset),
            static_cast<uint32_t>(size)};
}

std::shared_ptr<Memory> Memory::Find(const rknn_tensor_mem* shown) {
  std::shared_ptr<Memory> memory = Memories().Find(shown);
  Require(std::cmp_equal(shown->offset, memory->offset_),
          "the memory's offset has been changed; use rknn_create_mem_from_fd for a part of it");
  return memory;
}

void Memory::RequireRoom(size_t bytes, const std::string& name) const {
  Require(bytes <= size_, "'{}' needs {} bytes, and the memory has {}", name, bytes, size_);
}

void Memory::RequireWritable() const {
  Require(buffer_.writable(), "the memory's descriptor is read-only");
}

// The caller may have written through its own mapping without a sync, and that must not be lost
// when the cache is made fresh.
void Memory::Read(FunctionRef<ByteView> reader) const {
  buffer_.Flush();
  buffer_.Read([&](ByteView bytes) { reader(bytes.subspan(offset_, size_)); });
}

void Memory::Write(FunctionRef<ByteSpan> writer) const {
  buffer_.Write([&](ByteSpan bytes) { writer(bytes.subspan(offset_, size_)); });
}

void Memory::Sync(bool to_device, bool from_device) const {
  if (to_device) buffer_.Flush();
  if (from_device) buffer_.Read([](ByteView) {});
}

extern "C" {

rknn_tensor_mem* rknn_create_mem(rknn_context /*context*/, uint32_t size) {
  return Allocate(__func__, size);
}

// Its flags are only hints.
rknn_tensor_mem* rknn_create_mem2(rknn_context /*context*/, uint64_t size, uint64_t /*flags*/) {
  return Allocate(__func__, size);
}

rknn_tensor_mem* rknn_create_mem_from_fd(rknn_context /*context*/, int32_t fd, void* mapping,
                                         uint32_t size, int32_t offset) {
  return CreateMemory(__func__,
                      [&] { return std::make_shared<Memory>(fd, mapping, size, offset); });
}

rknn_tensor_mem* rknn_create_mem_from_phys(rknn_context /*context*/, uint64_t /*address*/,
                                           void* /*mapping*/, uint32_t /*size*/) {
  return RefuseAddress(__func__);
}

rknn_tensor_mem* rknn_create_mem_from_mb_blk(rknn_context /*context*/, void* /*block*/,
                                             int32_t /*offset*/) {
  return RefuseAddress(__func__);
}

int rknn_destroy_mem(rknn_context /*context*/, rknn_tensor_mem* memory) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] { Memories().Remove(memory); });
}

// Runs keep the cache right by themselves. This is for what other devices read and write.
int rknn_mem_sync(rknn_context /*context*/, rknn_tensor_mem* memory, rknn_mem_sync_mode mode) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] {
    const uint32_t ways = NumberIn(mode);
    Require(ways >= 1 && ways <= RKNN_MEMORY_SYNC_BIDIRECTIONAL, "there is no mode {}", ways);
    Memory::Find(memory)->Sync((ways & RKNN_MEMORY_SYNC_TO_DEVICE) != 0,
                               (ways & RKNN_MEMORY_SYNC_FROM_DEVICE) != 0);
  });
}

int rknn_set_weight_mem(rknn_context /*context*/, rknn_tensor_mem* memory) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] { Memory::Find(memory); });
}

int rknn_set_internal_mem(rknn_context /*context*/, rknn_tensor_mem* memory) {
  return Guard(__func__, RKNN_ERR_PARAM_INVALID, [&] { Memory::Find(memory); });
}
}

}  // namespace rocket::rknn_api
