// SPDX-License-Identifier: MIT
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "userspace/runtime/loaded_program.h"

namespace rocket {

// One part of a run. Most networks have a single one. passes/stages.h explains the slots.
struct Stage {
  std::shared_ptr<const LoadedProgram> loaded;  // It is null if there is nothing to compute.
  std::vector<size_t> sources;                  // The slot of each of the Program's inputs.
  // The value in this slot decides the next stage. The last has none, and gives the outputs.
  std::optional<size_t> answer;
};

// Keeps the Stages that were used last. Any number of threads may use it.
class StageCache {
 public:
  // The Stages take up to so much memory, apart from the weights that they share.
  static constexpr size_t kMaxBytes = size_t{32} << 20;
  // Each counts as at least so large, which bounds their number.
  static constexpr size_t kLeastBytes = size_t{64} << 10;

  // Returns null if none is kept under `key`.
  std::shared_ptr<const Stage> Find(const std::string& key);
  // The latest is kept whatever its size.
  void Keep(const std::string& key, std::shared_ptr<const Stage> stage, size_t bytes);

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Stage> stage;
    size_t bytes;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The latest comes first.
  std::map<std::string, std::list<Entry>::iterator> by_key_;
  size_t bytes_ = 0;
};

// Estimates the memory of a Program's tasks, steps and descriptions, without any constants.
size_t PlanBytes(const Program& program);

}  // namespace rocket
