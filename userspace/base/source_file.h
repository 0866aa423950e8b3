// SPDX-License-Identifier: MIT
// The bytes that a model is read from: a file that is mapped into memory, or a caller's memory.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "userspace/base/shared_bytes.h"

namespace rocket {

// A view of a mapped file shows whatever is written to the file later, and reading it past the
// file's end raises SIGBUS. So whatever is kept for long must be copied with SharedBytes::Detach().
class SourceFile {
 public:
  // Maps the file. What cannot be mapped, such as a pipe, is read with ReadFile().
  explicit SourceFile(const std::string& path);
  // The memory may have any alignment. It is copied only if FlatBuffers could not read it in place.
  explicit SourceFile(SharedBytes memory);

  const SharedBytes& contents() const { return contents_; }
  bool mapped() const { return mapped_.has_value(); }
  // Error messages call it by this name.
  std::string name() const { return path_.empty() ? "the model in memory" : path_; }

  // Returns the file at `location`, which must lie in this file's folder or below it.
  const SourceFile& Beside(const std::string& location);

  // Returns a copy in memory of this file and of those beside it that have been asked for.
  SourceFile Copy() const;
  // If `view` lies in `original` or beside it, this returns the same part of this copy of it.
  std::optional<SharedBytes> PartLike(const SourceFile& original, ByteView view) const;
  bool Holds(ByteView view) const { return PartLike(*this, view).has_value(); }

  // Returns a digest of this file and of those beside it that have been asked for. Each is read for
  // that only once.
  std::string ContentDigest();

  // Fails if this file, or one beside it, has been written to since it was mapped.
  void RequireUnchanged() const;

  // Gives the mapped pages back to the system. Views stay valid, and read them again when needed.
  // It does nothing unless the `bytes_read` since the last call are worth a system call.
  void ReleasePages(size_t bytes_read) const;

 private:
  std::string path_;  // It is empty for memory.
  SharedBytes contents_;
  std::string digest_;  // It is empty until it is asked for.
  std::filesystem::path absolute_path_;
  std::optional<struct stat> mapped_;  // The file's status when it was mapped.
  std::map<std::string, std::unique_ptr<SourceFile>> beside_;
};

}  // namespace rocket
