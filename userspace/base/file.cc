// SPDX-License-Identifier: MIT
#include "userspace/base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <set>

#include "userspace/base/error.h"

namespace rocket {
namespace {

// A file is known by its device and inode, which all of its names share.
thread_local std::optional<std::set<std::pair<dev_t, ino_t>>> protected_files;

void Protect(const struct stat& file) {
  if (protected_files) protected_files->emplace(file.st_dev, file.st_ino);
}

[[noreturn]] void FailToRead(const std::string& path) {
  Fail(ErrorKind::kInput, "cannot read {}: {}", path, std::strerror(errno));
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

Bytes ReadFile(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) FailToRead(path);
  Protect(status);

  // A pipe or a file in /proc has no size, so the limit is also checked while reading.
  Bytes contents;
  if (static_cast<size_t>(status.st_size) <= kMaxFileBytes) contents.reserve(status.st_size);
  Bytes block(1 << 18);
  while (static_cast<size_t>(status.st_size) <= kMaxFileBytes && contents.size() <= kMaxFileBytes) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count == 0) return contents;
    if (count < 0 && errno != EINTR) FailToRead(path);
    if (count > 0) contents.insert(contents.end(), block.begin(), block.begin() + count);
  }
  Fail(ErrorKind::kInput, "{} is larger than the limit of {} MiB", path, kMaxFileBytes >> 20);
}

std::string TextOf(const std::string& path) {
  try {
    return std::string(AsText(ReadFile(path)));
  } catch (const Error&) {
    return "";
  }
}

Bytes ReadStart(const std::string& path, size_t size) {
  Bytes start(size);
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t count = file.get() < 0 ? -1 : read(file.get(), start.data(), size);
  if (count < 0) FailToRead(path);
  start.resize(count);
  return start;
}

void ProtectInputs() {
  protected_files.emplace();
  Protect("/proc/self/exe");
}

void Protect(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) Protect(status);
}

bool IsProtected(const struct stat& file) {
  return protected_files && protected_files->contains({file.st_dev, file.st_ino});
}

}  // namespace rocket
