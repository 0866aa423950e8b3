// SPDX-License-Identifier: MIT
#include "userspace/base/derived.h"

#include <utility>

namespace rocket {
namespace {

thread_local DerivedCache* cache_in_use = nullptr;

}  // namespace

SharedBytes Derive(const SharedBytes& source, std::string_view recipe,
                   const std::function<Bytes()>& make) {
  if (cache_in_use == nullptr || source.size() < DerivedCache::kLeastBytes) return make();
  return cache_in_use->Get(source, recipe, make);
}

DerivedCache::Use::Use(DerivedCache* cache) : before_(std::exchange(cache_in_use, cache)) {}

DerivedCache::Use::~Use() { cache_in_use = before_; }

SharedBytes DerivedCache::Get(const SharedBytes& source, std::string_view recipe,
                              const std::function<Bytes()>& make) {
  std::tuple<const void*, size_t, std::string> key(source.data(), source.size(), recipe);
  std::unique_lock lock(mutex_);
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    // `make` may itself derive something.
    lock.unlock();
    Entry entry{source, make(), 0};
    lock.lock();
    found = entries_.emplace(std::move(key), std::move(entry)).first;
    results_.insert(found->second.result.data());
    worked_bytes_ += source.size();
  }
  found->second.round = round_;
  return found->second.result;
}

void DerivedCache::StartRound() {
  const std::lock_guard lock(mutex_);
  ++round_;
  std::erase_if(entries_, [&](const auto& item) {
    const bool stale = item.second.round + kRoundsKept < round_;
    if (stale) results_.erase(item.second.result.data());
    return stale;
  });
}

bool DerivedCache::Holds(ByteView bytes) const {
  const std::lock_guard lock(mutex_);
  return results_.contains(bytes.data());
}

size_t DerivedCache::worked_bytes() const {
  const std::lock_guard lock(mutex_);
  return worked_bytes_;
}

}  // namespace rocket
