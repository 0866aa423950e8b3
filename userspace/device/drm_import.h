// SPDX-License-Identifier: MIT
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "userspace/device/device.h"

namespace rocket {

// The dma-bufs that one open node has imported. Any thread may use it.
class DrmImports {
 public:
  // `path` is that of the node, and `fd` must outlive this object.
  DrmImports(std::string path, int fd) : path_(std::move(path)), fd_(fd) {}

  std::unique_ptr<ImportedBuffer> Import(const DmaBuf& memory, size_t offset);

  // Returns nothing for a buffer that Import() did not make.
  static std::optional<uint32_t> HandleOf(const Buffer& buffer);

 private:
  class Imported;

  void Release(uint32_t handle);
  void CleanCache(const DmaBuf& memory);

  std::string path_;
  int fd_;
  std::mutex mutex_;
  std::map<uint32_t, int> users_;  // A file gets the same handle each time it imports one dma-buf.
  std::optional<FileDescriptor> second_file_;
};

}  // namespace rocket
