// SPDX-License-Identifier: MIT
#include "userspace/cpu/packed_weights.h"

#include <mutex>

#include "userspace/base/fork.h"
#include "userspace/base/text.h"
#include "userspace/cpu/panels.h"

namespace rocket::cpu {
namespace {

// Lists the packed copies that anything in the process holds.
class PackedCopies {
 public:
  // Returns the copy that is listed for `key`. If there is none, it lists `offered`.
  std::shared_ptr<const Panels> Exchange(const PackedWeights::Key& key,
                                         std::shared_ptr<const Panels> offered) {
    const std::lock_guard lock(mutex_);
    if (copies_.size() > 2 * live_) {
      std::erase_if(copies_, [](const auto& entry) { return entry.second.expired(); });
      live_ = copies_.size();
    }
    std::weak_ptr<const Panels>& listed = copies_[key];
    if (auto copy = listed.lock()) return copy;
    listed = offered;
    return offered;
  }

 private:
  std::mutex mutex_;
  std::map<PackedWeights::Key, std::weak_ptr<const Panels>> copies_;
  size_t live_ = 0;  // So many were left when the list was last weeded.
};

// It is never destroyed, because another thread may still run a model while the process exits.
const auto* const kPackedCopies = new PerProcess<PackedCopies>(
    std::make_unique<PackedCopies>(),
    [](const PackedCopies& /*inherited*/) { return std::make_unique<PackedCopies>(); });

}  // namespace

std::shared_ptr<const Panels> PackedWeights::Get(const SharedBytes& source,
                                                 std::vector<int64_t> recipe,
                                                 const std::function<Panels()>& pack) {
  Key key(source.data(), std::move(recipe));
  if (const auto found = held_.find(key); found != held_.end()) return found->second;
  // Weights that are to stay in their file get no lasting copy.
  if (EnvironmentFlag("ROCKET_KEEP_MAPPED")) return std::make_shared<Panels>(pack());
  std::shared_ptr<const Panels> panels = kPackedCopies->Get().Exchange(key, nullptr);
  if (!panels) {
    auto made = std::make_shared<Panels>(pack());
    made->source = source;
    panels = kPackedCopies->Get().Exchange(key, std::move(made));
  }
  return held_[std::move(key)] = panels;
}

}  // namespace rocket::cpu
