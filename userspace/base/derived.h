// SPDX-License-Identifier: MIT
// A model is imported and compiled again for each size of its inputs. What is worked out from its
// weights alone, such as a transposed or a packed copy, is remembered from one time to the next.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <tuple>

#include "userspace/base/shared_bytes.h"

namespace rocket {

// Returns `make()`, whose result must depend only on `source` and on what `recipe` spells out. If
// the thread uses a DerivedCache, a later call with the very same source gets the very same bytes,
// so those can in turn be a source.
SharedBytes Derive(const SharedBytes& source, std::string_view recipe,
                   const std::function<Bytes()>& make);

// Any number of threads may use one.
class DerivedCache {
 public:
  // A smaller source is not worth remembering.
  static constexpr size_t kLeastBytes = 512;
  // What has not been asked for in so many rounds is forgotten.
  static constexpr size_t kRoundsKept = 16;

  // While it lives, Derive() on this thread uses `cache`, which may be null.
  class Use {
   public:
    explicit Use(DerivedCache* cache);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    DerivedCache* before_;
  };

  SharedBytes Get(const SharedBytes& source, std::string_view recipe,
                  const std::function<Bytes()>& make);
  void StartRound();

  // Whether `bytes` are one of the results that it remembers.
  bool Holds(ByteView bytes) const;
  // Adds up the sizes of the sources that it has had to work from.
  size_t worked_bytes() const;

 private:
  struct Entry {
    // A source is known by its address. Holding it keeps that address its own, and its bytes as
    // they are.
    SharedBytes source;
    SharedBytes result;
    size_t round;
  };

  mutable std::mutex mutex_;
  std::map<std::tuple<const void*, size_t, std::string>, Entry> entries_;
  std::set<const void*> results_;
  size_t round_ = 0;
  size_t worked_bytes_ = 0;
};

}  // namespace rocket
