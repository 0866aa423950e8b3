// SPDX-License-Identifier: MIT
#include "userspace/runtime/verdicts.h"

#include <mutex>

#include "userspace/base/digest.h"
#include "userspace/base/fork.h"
#include "userspace/base/json.h"
#include "userspace/base/version.h"

namespace rocket {
namespace {

// These are the verdicts that no cache would take, by board.
struct UnsavedVerdicts {
  static UnsavedVerdicts& Get() {
    const auto make = [](const auto&...) { return std::make_unique<UnsavedVerdicts>(); };
    // It is never destroyed, so that threads may use it while the process exits.
    static const auto* const all = new PerProcess<UnsavedVerdicts>(make(), make);
    return all->Get();
  }

  std::mutex mutex;
  std::map<std::string, SharedBytes> texts;
};

std::optional<SharedBytes> ReadVerdicts(const Cache& cache, const std::string& board) {
  UnsavedVerdicts& unsaved = UnsavedVerdicts::Get();
  const std::lock_guard lock(unsaved.mutex);
  const auto found = unsaved.texts.find(board);
  return found != unsaved.texts.end() ? found->second : cache.Get(Cache::kVerdicts, board);
}

}  // namespace

Verdicts::Verdicts(const Cache& cache, const DeviceInfo& device)
    : cache_(&cache),
      board_(Digest()
                 .Add(fmt::format("{} {} {} {} {}", kVersion, device.soc, device.cores.size(),
                                  device.clock_hz, device.identity))
                 .Text()),
      boot_(device.boot) {
  const std::optional<SharedBytes> text = ReadVerdicts(cache, board_);
  try {
    const Json json = text ? Json::parse(AsText(*text)) : Json();
    passed_ = FormSet::Named(json.at("passed"));
    json.at("failed").get_to(reasons_);
    // A note from this boot is of a check that is under way, or whose process was killed.
    if (json.at("boot") != boot_) froze_ = FormSet::Named(json.at("attempt"));
  } catch (const Json::exception&) {
    Forget();
  }
  for (const Form form : froze_.List()) Drop(form, "the machine stopped while it was being tried");
}

FormSet Verdicts::failed() const {
  FormSet forms;
  for (const auto& [name, reason] : reasons_) forms |= FormSet::Named({name});
  return forms;
}

void Verdicts::Forget() {
  passed_ = froze_ = {};
  reasons_.clear();
}

bool Verdicts::Save(FormSet attempt) const {
  const Json json{{"passed", passed_.Names()},
                  {"failed", reasons_},
                  {"attempt", attempt.Names()},
                  {"boot", boot_}};
  Bytes text = ToBytes(json.dump());
  const bool saved = cache_->Put(Cache::kVerdicts, board_, text).has_value();
  UnsavedVerdicts& unsaved = UnsavedVerdicts::Get();
  const std::lock_guard lock(unsaved.mutex);
  unsaved.texts.erase(board_);
  if (!saved) unsaved.texts[board_] = std::move(text);
  return saved;
}

}  // namespace rocket
