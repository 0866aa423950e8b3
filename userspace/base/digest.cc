// SPDX-License-Identifier: MIT
#include "userspace/base/digest.h"

#include <fmt/core.h>

// Like this, a board needs no library for it.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace rocket {

Digest& Digest::Add(ByteView part) {
  const XXH128_hash_t own = XXH3_128bits(part.data(), part.size());
  const uint64_t both[] = {state_[0], state_[1], own.high64, own.low64};
  const XXH128_hash_t next = XXH3_128bits(both, sizeof(both));
  state_[0] = next.high64;
  state_[1] = next.low64;
  return *this;
}

std::string Digest::Text() const { return fmt::format("{:016x}{:016x}", state_[0], state_[1]); }

}  // namespace rocket
