// SPDX-License-Identifier: MIT
#include "userspace/program/arena.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace rocket {
namespace {

// Finds the blocks whose lives meet another's, in time that goes with their number.
class Lives {
 public:
  explicit Lives(int times) : times_(times), covering_(2 * times) {}

  void Add(size_t index, const Block& block) {
    by_start_.emplace(block.first, index);
    for (int low = block.first + times_, end = block.last + 1 + times_; low < end;
         low /= 2, end /= 2) {
      if (low % 2 == 1) covering_[low++].push_back(index);
      if (end % 2 == 1) covering_[--end].push_back(index);
    }
  }

  template <typename Visit>
  void ForEachMeeting(const Block& block, Visit visit) const {
    for (int node = block.first + times_; node > 0; node /= 2) {
      std::for_each(covering_[node].begin(), covering_[node].end(), visit);
    }
    std::for_each(by_start_.upper_bound(block.first), by_start_.upper_bound(block.last),
                  [&](const auto& entry) { visit(entry.second); });
  }

 private:
  int times_;
  std::vector<std::vector<size_t>> covering_;  // A segment tree over the times.
  std::multimap<int, size_t> by_start_;
};

// Each block in turn takes the lowest place that is free for all of its life.
Arena PlaceInOrder(const std::vector<Block>& blocks, const std::vector<size_t>& order, int times) {
  Arena arena{std::vector<int64_t>(blocks.size())};
  Lives lives(times);
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const size_t index : order) {
    const Block& block = blocks[index];
    taken.clear();
    lives.ForEachMeeting(
        block, [&](size_t other) { taken.emplace_back(arena.offsets[other], blocks[other].size); });
    std::sort(taken.begin(), taken.end());
    int64_t& offset = arena.offsets[index];
    for (const auto& [start, size] : taken) {
      if (offset + block.size <= start) break;
      offset = std::max(offset, start + size);
    }
    arena.size = std::max(arena.size, offset + block.size);
    lives.Add(index, block);
  }
  return arena;
}

}  // namespace

Arena PlanArena(const std::vector<Block>& blocks) {
  int times = 1;
  for (const Block& block : blocks) times = std::max(times, block.last + 1);
  std::vector<int64_t> in_use(times + 1);
  for (const Block& block : blocks) {
    in_use[block.first] += block.size;
    in_use[block.last + 1] -= block.size;
  }
  std::partial_sum(in_use.begin(), in_use.end(), in_use.begin());
  const int64_t live = *std::max_element(in_use.begin(), in_use.end());

  // The largest go first. Then, a few times, whatever ended up too high goes before the rest.
  constexpr int kRounds = 24;
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return blocks[a].size > blocks[b].size; });
  Arena latest = PlaceInOrder(blocks, order, times);
  Arena best = latest;
  for (int round = 0; round < kRounds && best.size > live; ++round) {
    std::stable_partition(order.begin(), order.end(),
                          [&](size_t i) { return latest.offsets[i] + blocks[i].size > live; });
    latest = PlaceInOrder(blocks, order, times);
    if (latest.size < best.size) best = latest;
  }
  best.live = live;
  return best;
}

Arena OneAfterAnother(const std::vector<Block>& blocks) {
  Arena arena;
  for (const Block& block : blocks) {
    arena.offsets.push_back(arena.size);
    arena.live = arena.size += block.size;
  }
  return arena;
}

}  // namespace rocket
