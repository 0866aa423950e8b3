// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/base/file.h"
#include "userspace/base/function_ref.h"

namespace rocket {

// Memory that another driver has exported, such as a camera's frame. Any file that can be mapped
// will also do, though only the sim can then read it as an NPU would.
class DmaBuf {
 public:
  // It keeps a descriptor of its own.
  explicit DmaBuf(int fd);
  ~DmaBuf();

  int fd() const { return file_.get(); }
  size_t size() const { return size_; }
  bool writable() const;

  // These wait for the buffer's fences and maintain the cache. The first call maps the buffer.
  void Read(FunctionRef<ByteView> reader) const;
  void Write(FunctionRef<ByteSpan> writer) const;
  // Makes what the process has written through any mapping visible to devices.
  void Flush() const;

 private:
  void Sync(uint64_t flags) const;
  void Access(uint64_t direction, FunctionRef<ByteSpan> body) const;

  FileDescriptor file_;
  size_t size_ = 0;
  mutable void* map_ = nullptr;
};

}  // namespace rocket
