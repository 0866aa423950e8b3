// SPDX-License-Identifier: MIT
#include "userspace/runtime/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "userspace/base/digest.h"
#include "userspace/base/error.h"
#include "userspace/base/source_file.h"

namespace rocket {
namespace {

namespace fs = std::filesystem;

fs::path PathFromEnvironment(const char* variable) {
  const char* const value = secure_getenv(variable);
  return value == nullptr ? "" : value;
}

std::string SealOf(const std::string& key, ByteView contents) {
  return Digest().Add(key).Add(contents).Text();
}

// The folder may hold a user's own files too. This also takes what a killed process half wrote.
bool IsEntry(const std::string& name, const Cache::Kind& kind) {
  return name.find_first_not_of("0123456789abcdef") == Digest::kLength &&
         name.substr(Digest::kLength).starts_with(fmt::format(".rocket{}", kind.extension));
}

fs::path EntryPath(const fs::path& folder, const Cache::Kind& kind, const std::string& key) {
  return folder / fmt::format("{}.rocket{}", key, kind.extension);
}

}  // namespace

Cache::Cache() : folder_(PathFromEnvironment("ROCKET_CACHE_DIR")) {
  if (!folder_.empty()) return;
  fs::path caches = PathFromEnvironment("XDG_CACHE_HOME");
  if (!caches.is_absolute()) caches = PathFromEnvironment("HOME") / ".cache";
  if (caches.is_absolute()) folder_ = caches / "rocket-npu/first-use";
}

int Cache::OpenFolder() const {
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  return open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

Cache::Lock::Lock(const Cache& cache) : folder_(cache.OpenFolder()) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 5min;
  while (flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(10ms);
  }
}

// Closing would not be enough, since a child that was forked meanwhile shares the descriptor.
Cache::Lock::~Lock() { flock(folder_.get(), LOCK_UN); }

std::optional<SharedBytes> Cache::Get(const Kind& kind, const std::string& key) const {
  const fs::path path = EntryPath(folder_, kind, key);
  std::error_code error;
  const size_t size = fs::file_size(path, error);
  if (folder_.empty() || error || size > kind.max_bytes) return std::nullopt;
  SharedBytes contents;
  try {
    contents = SourceFile(path.native()).contents();
  } catch (const Error&) {
    return std::nullopt;
  }
  if (contents.size() < Digest::kLength) return std::nullopt;
  const ByteView body = ByteView(contents).first(contents.size() - Digest::kLength);
  if (!AsText(contents).ends_with(SealOf(key, body))) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return contents.Share(body);
}

std::optional<std::string> Cache::Put(const Kind& kind, const std::string& key,
                                      ByteView contents) const {
  const FileDescriptor folder(OpenFolder());
  if (folder.get() < 0 || contents.size() > kind.max_bytes / 2) return std::nullopt;
  std::string path = EntryPath(folder_, kind, key);
  const std::string seal = kind.sealed ? SealOf(key, contents) : "";
  // Readers see the old entry or the new one, and only its owner may read a model's weights.
  std::string draft = path + ".XXXXXX";
  const FileDescriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.get() < 0) return std::nullopt;
  if (write(file.get(), contents.data(), contents.size()) != std::ssize(contents) ||
      write(file.get(), seal.data(), seal.size()) != std::ssize(seal) ||
      (kind.durable && fsync(file.get()) != 0) || std::rename(draft.c_str(), path.c_str()) != 0) {
    unlink(draft.c_str());
    return std::nullopt;
  }
  if (kind.durable) fsync(folder.get());
  Evict(kind);
  return path;
}

void Cache::Evict(const Kind& kind) const {
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (fs::directory_iterator at(folder_, error), end; !error && at != end; at.increment(error)) {
    std::error_code gone;
    if (IsEntry(at->path().filename(), kind))
      entries.emplace_back(at->last_write_time(gone), at->path());
  }
  std::ranges::sort(entries, std::greater());
  size_t files = 0, bytes = 0;
  for (const auto& [used, path] : entries) {
    const size_t size = fs::file_size(path, error);
    if (error) continue;
    bytes += size;
    if (++files > kind.max_files || bytes > kind.max_bytes) fs::remove(path, error);
  }
}

}  // namespace rocket
