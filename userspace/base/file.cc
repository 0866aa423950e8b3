// SPDX-License-Identifier: MIT
#include "userspace/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "userspace/base/error.h"

namespace rocket {
namespace {

[[noreturn]] void FailOn(const char* verb, const std::string& path, int error) {
  Fail(ErrorKind::kInput, "cannot {} {}: {}", verb, path, std::strerror(error));
}

// Returns 0 or an errno.
int WriteAll(int fd, ByteView contents) {
  while (!contents.empty()) {
    const ssize_t count = write(fd, contents.data(), contents.size());
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) contents = contents.subspan(count);
  }
  return 0;
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

Bytes ReadFile(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) FailOn("read", path, errno);

  // A pipe or a file in /proc has no size, so the limit is also checked while reading.
  Bytes contents;
  if (static_cast<size_t>(status.st_size) <= kMaxFileBytes) contents.reserve(status.st_size);
  Bytes block(1 << 18);
  while (static_cast<size_t>(status.st_size) <= kMaxFileBytes && contents.size() <= kMaxFileBytes) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) FailOn("read", path, errno);
    if (count > 0) contents.insert(contents.end(), block.begin(), block.begin() + count);
  }
  Fail(ErrorKind::kInput, "{} is larger than the limit of {} MiB", path, kMaxFileBytes >> 20);
}

void WriteFile(const std::string& path, ByteView contents) {
  // The rename would replace a link or a device itself.
  std::error_code absent;
  const std::filesystem::path real = std::filesystem::canonical(path, absent);
  const std::string target = absent ? path : real.string();
  struct stat status {};
  Require(lstat(target.c_str(), &status) != 0 || S_ISREG(status.st_mode),
          "cannot write {}: it is not a regular file", path);

  const std::string draft = fmt::format("{}.{}.tmp", target, getpid());
  const FileDescriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file.get() < 0) FailOn("write", path, errno);
  int error = WriteAll(file.get(), contents);
  if (error == 0 && fsync(file.get()) != 0 && errno != EINVAL) error = errno;
  if (error == 0 && std::rename(draft.c_str(), target.c_str()) != 0) error = errno;
  if (error != 0) {
    unlink(draft.c_str());
    FailOn("write", path, error);
  }
}

}  // namespace rocket
