// SPDX-License-Identifier: MIT
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "userspace/base/bytes.h"

namespace rocket {

// The most that ReadFile() takes into memory. A model in a regular file is mapped, and may be
// larger.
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
// Returns the file as text, or an empty string if it cannot be read.
std::string TextOf(const std::string& path);

// Reads up to `size` bytes of a regular file, to see what kind it is.
Bytes ReadStart(const std::string& path, size_t size);

// From now on, this thread cannot write over the program itself, or a file that it has read whole.
void ProtectInputs();
// Protects an input that is mapped, that may be read later, or that is never read.
void Protect(const std::string& path);
bool IsProtected(const struct stat& file);

struct OutputFile {
  std::string path;
  ByteView contents;
};

// Fails unless `path` is new, or a regular file that may be written, is not protected, and is
// neither standard output nor standard error.
void RequireReplaceable(const std::string& path);

// Writes all of the files or none, whatever fails and whenever the program is ended. A link is
// followed, and a file that is replaced keeps its mode, owner and extended attributes. `folder`, if
// given, is created for them.
void WriteFiles(const std::vector<OutputFile>& files, const std::string& folder = "");

inline void WriteFile(const std::string& path, ByteView contents) {
  WriteFiles({{path, contents}});
}

}  // namespace rocket
