// SPDX-License-Identifier: MIT
// The folder that keeps what the check on first use has found. Nothing here ever fails: what cannot
// be read is missing, and what cannot be written is not kept.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "userspace/base/file.h"
#include "userspace/base/shared_bytes.h"

namespace rocket {

class Cache {
 public:
  // Past either limit, the entries of a kind that were used longest ago are removed.
  struct Kind {
    const char* extension;
    size_t max_files;
    size_t max_bytes;
    bool sealed;   // It ends with a digest, by which damage shows.
    bool durable;  // It reaches the disk before Put() returns.
  };
  static constexpr Kind kVerdicts{".verdicts", 256, 4 << 20, true, true};
  static constexpr Kind kPasses{".passed", 4096, 4 << 20, true, false};
  static constexpr Kind kPrograms{".program", 256, 512 << 20, true, false};
  static constexpr Kind kReports{".json", 16, 256 << 20, false, false};

  // Holds the folder against other threads and processes, so that one check runs at a time.
  class Lock {
   public:
    // It gives up after some minutes, in case the holder has been stopped.
    explicit Lock(const Cache& cache);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    FileDescriptor folder_;
  };

  // Uses $ROCKET_CACHE_DIR, or else a folder in the user's cache folder.
  Cache();
  explicit Cache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // A key is the text of a Digest. The result is mapped, and no Put() changes a file in place.
  std::optional<SharedBytes> Get(const Kind& kind, const std::string& key) const;
  // Returns the entry's path, or nothing if it could not be written.
  std::optional<std::string> Put(const Kind& kind, const std::string& key, ByteView contents) const;

 private:
  int OpenFolder() const;
  void Evict(const Kind& kind) const;

  std::filesystem::path folder_;  // It is empty if the user has none.
};

}  // namespace rocket
