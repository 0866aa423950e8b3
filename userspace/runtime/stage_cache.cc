// SPDX-License-Identifier: MIT
#include "userspace/runtime/stage_cache.h"

#include <utility>

namespace rocket {

std::shared_ptr<const Stage> StageCache::Find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->stage;
}

void StageCache::Keep(const std::string& key, std::shared_ptr<const Stage> stage, size_t bytes) {
  const std::lock_guard lock(mutex_);
  entries_.push_front({key, std::move(stage), kLeastBytes + bytes});
  by_key_.emplace(key, entries_.begin());
  bytes_ += entries_.front().bytes;
  for (; bytes_ > kMaxBytes && entries_.size() > 1; entries_.pop_back()) {
    bytes_ -= entries_.back().bytes;
    by_key_.erase(entries_.back().key);
  }
}

size_t PlanBytes(const Program& program) {
  // Each of these has a few short names or lists of its own.
  constexpr size_t kItemBytes = 256;
  size_t bytes =
      kItemBytes * (program.tensors.size() + program.steps.size() + program.placements.size());
  for (const Step& step : program.steps) {
    const auto* job = std::get_if<NpuStep>(&step);
    if (job == nullptr) continue;
    for (const Task& task : job->tasks) bytes += kItemBytes + sizeof(uint64_t) * task.words.size();
  }
  for (const StagedMatmul& matmul : program.matmuls)
    bytes += sizeof(float) * matmul.biases.size() + sizeof(RowScale) * matmul.right_scales.size();
  return bytes;
}

}  // namespace rocket
