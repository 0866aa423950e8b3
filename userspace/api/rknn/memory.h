// SPDX-License-Identifier: MIT
// The memory that callers bind to tensors. It has a descriptor, so that a scaler can fill it.
#pragma once

#include <memory>
#include <string>

#include "userspace/api/rknn/rknn_api.h"
#include "userspace/device/dma_buf.h"

namespace rocket::rknn_api {

// Any thread may use it.
class Memory {
 public:
  // It is part of the file `fd`. If the caller has mapped that file, `mapping` is its start.
  Memory(int fd, void* mapping, size_t size, int64_t offset);

  // Returns the memory that a caller names. It stays valid even if the caller destroys it.
  static std::shared_ptr<Memory> Find(const rknn_tensor_mem* shown);

  rknn_tensor_mem* shown() { return &shown_; }
  // Fails unless it has so many bytes, for the tensor `name`.
  void RequireRoom(size_t bytes, const std::string& name) const;
  void RequireWritable() const;
  void Read(FunctionRef<ByteView> reader) const;
  void Write(FunctionRef<ByteSpan> writer) const;
  void Sync(bool to_device, bool from_device) const;

 private:
  DmaBuf buffer_;
  size_t offset_, size_;
  rknn_tensor_mem shown_;
};

}  // namespace rocket::rknn_api
