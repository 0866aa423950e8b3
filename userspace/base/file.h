// SPDX-License-Identifier: MIT
#pragma once

#include <string>

#include "userspace/base/bytes.h"

namespace rocket {

// The largest file that is read: models, tensors and images alike.
inline constexpr size_t kMaxFileBytes = size_t{1} << 30;

// Owns a file descriptor.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd) : fd_(fd) {}
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();
  int get() const { return fd_; }

 private:
  int fd_;
};

Bytes ReadFile(const std::string& path);

// Replaces `path` in one step, so that a failure leaves an earlier file whole.
void WriteFile(const std::string& path, ByteView contents);

}  // namespace rocket
