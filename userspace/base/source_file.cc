// SPDX-License-Identifier: MIT
#include "userspace/base/source_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <utility>

#include "userspace/base/digest.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"

namespace rocket {

SourceFile::SourceFile(const std::string& path) : path_(path) {
  // Opening a named pipe only to close it again would end its writer.
  std::error_code ignored;
  const bool regular = std::filesystem::is_regular_file(path, ignored);
  const FileDescriptor file(regular ? open(path.c_str(), O_RDONLY | O_CLOEXEC) : -1);
  struct stat status {};
  const size_t size = fstat(file.get(), &status) == 0 ? status.st_size : 0;
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) {
    contents_ = ReadFile(path);
    return;
  }
  const std::shared_ptr<void> mapping(start, [size](void* pages) { munmap(pages, size); });
  contents_ = {mapping, {static_cast<const uint8_t*>(start), size}};
  absolute_path_ = std::filesystem::absolute(path, ignored);
  mapped_ = status;
  Protect(path);
}

SourceFile::SourceFile(SharedBytes memory) : contents_(std::move(memory)) {
  if (reinterpret_cast<uintptr_t>(contents_.data()) % alignof(uint64_t) != 0) contents_.Detach();
}

const SourceFile& SourceFile::Beside(const std::string& location) {
  namespace fs = std::filesystem;
  Require(!path_.empty(), "its data is in another file, so the model must be opened by its path");
  // Links are followed, since download caches are made of them.
  const fs::path relative = fs::path(location).lexically_normal();
  Require(!relative.empty() && relative.is_relative() && *relative.begin() != ".." &&
              location.find('\0') == std::string::npos,
          "its data is at '{}', outside the model's folder", Printable(location.substr(0, 256)));
  if (!beside_.contains(relative)) {
    const fs::path path = fs::path(path_).parent_path() / relative;
    std::error_code ignored;
    Require(fs::is_regular_file(path, ignored), "its data file {} is missing",
            Printable(path.native().substr(0, 4096)));
    beside_.emplace(relative, std::make_unique<SourceFile>(path.native()));
  }
  return *beside_.at(relative);
}

SourceFile SourceFile::Copy() const {
  SourceFile copy{SharedBytes(ToBytes(contents_))};
  copy.path_ = path_;
  copy.digest_ = digest_;
  ReleasePages(contents_.size());
  for (const auto& [location, file] : beside_)
    copy.beside_.emplace(location, std::make_unique<SourceFile>(file->Copy()));
  return copy;
}

std::optional<SharedBytes> SourceFile::PartLike(const SourceFile& original, ByteView view) const {
  const size_t offset = reinterpret_cast<uintptr_t>(view.data()) -
                        reinterpret_cast<uintptr_t>(original.contents_.data());
  if (offset < contents_.size())
    return contents_.Share(ByteView(contents_).subspan(offset, view.size()));
  for (const auto& [location, file] : original.beside_) {
    if (auto part = beside_.at(location)->PartLike(*file, view)) return part;
  }
  return std::nullopt;
}

std::string SourceFile::ContentDigest() {
  if (digest_.empty()) digest_ = Digest().Add(ByteView(contents_)).Text();
  Digest digest;
  for (const auto& [location, file] : beside_) digest.Add(file->ContentDigest());
  return digest.Add(digest_).Text();
}

void SourceFile::RequireUnchanged() const {
  for (const auto& [location, file] : beside_) file->RequireUnchanged();
  // Removing a file, or renaming another over it, leaves the mapped one as it was.
  struct stat now {};
  if (!mapped_ || stat(absolute_path_.c_str(), &now) != 0 || now.st_dev != mapped_->st_dev ||
      now.st_ino != mapped_->st_ino) {
    return;
  }
  Require(now.st_size == mapped_->st_size && now.st_mtim.tv_sec == mapped_->st_mtim.tv_sec &&
              now.st_mtim.tv_nsec == mapped_->st_mtim.tv_nsec,
          "{} has changed since it was opened; open it again", Printable(path_));
}

void SourceFile::ReleasePages(size_t bytes_read) const {
  if (bytes_read < 1 << 20) return;
  for (const auto& [location, file] : beside_) file->ReleasePages(bytes_read);
  if (mapped_) madvise(const_cast<uint8_t*>(contents_.data()), contents_.size(), MADV_DONTNEED);
}

}  // namespace rocket
