// SPDX-License-Identifier: MIT
#include "userspace/program/written.h"

#include <algorithm>

namespace rocket {

void WrittenBytes::Mark(int64_t offset, int64_t size, int content) {
  if (size == 0) return;
  const auto next = runs_.upper_bound(offset + size);
  const int after = std::prev(next)->second;
  runs_.erase(runs_.lower_bound(offset), next);
  if (offset == 0 || std::prev(next)->second != content) runs_[offset] = content;
  if (after != content) runs_[offset + size] = after;
}

std::optional<int64_t> WrittenBytes::FirstGap(int64_t offset, int64_t size) const {
  for (auto run = std::prev(runs_.upper_bound(offset));
       run != runs_.end() && run->first < offset + size; ++run) {
    if (run->second == kNothing) return std::max(run->first, offset);
  }
  return std::nullopt;
}

int64_t WrittenBytes::EndOfGap(int64_t offset, int64_t end) const {
  const auto next = runs_.upper_bound(offset);
  if (std::prev(next)->second != kNothing) return offset;
  return next == runs_.end() ? end : std::min(next->first, end);
}

bool WrittenBytes::HasOtherFill(int64_t offset, int64_t size, uint8_t value) const {
  return std::any_of(std::prev(runs_.upper_bound(offset)), runs_.lower_bound(offset + size),
                     [=](const auto& run) { return run.second >= 0 && run.second != value; });
}

}  // namespace rocket
