// SPDX-License-Identifier: MIT
#include "userspace/program/arena.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace rocket {
namespace {

// Finds the blocks whose lifetimes overlap a given one, in time proportional to how many it finds.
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

// Memory that is taken and given back. Each request gets the smallest hole that fits it.
class Holes {
 public:
  int64_t Take(int64_t size) {
    const auto fit = by_size_.lower_bound({size, 0});
    if (fit == by_size_.end()) return std::exchange(top_, top_ + size);
    const auto [room, offset] = *fit;
    Remove(by_offset_.find(offset));
    if (room > size) Add(offset + size, room - size);
    return offset;
  }

  void GiveBack(int64_t offset, int64_t size) {
    if (const auto above = by_offset_.find(offset + size); above != by_offset_.end())
      size += Remove(above);
    auto below = by_offset_.lower_bound(offset);
    if (below != by_offset_.begin() && (--below)->first + below->second == offset) {
      offset = below->first;
      size += Remove(below);
    }
    if (offset + size == top_) {
      top_ = offset;
    } else {
      Add(offset, size);
    }
  }

 private:
  void Add(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  // Returns the size of the hole.
  int64_t Remove(std::map<int64_t, int64_t>::iterator hole) {
    const auto [offset, size] = *hole;
    by_size_.erase({size, offset});
    by_offset_.erase(hole);
    return size;
  }

  int64_t top_ = 0;
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

// Each block takes its place when its life starts. That packs less tightly than PlaceInOrder(), but
// takes no longer when many blocks live at once.
Arena PlaceInTime(const std::vector<Block>& blocks, const std::vector<size_t>& order, int times) {
  std::vector<std::vector<size_t>> starting(times), ending(times);
  for (const size_t index : order) {
    if (blocks[index].size == 0) continue;
    starting[blocks[index].first].push_back(index);
    ending[blocks[index].last].push_back(index);
  }
  Arena arena{std::vector<int64_t>(blocks.size())};
  Holes holes;
  for (int time = 0; time < times; ++time) {
    for (const size_t index : starting[time]) {
      arena.offsets[index] = holes.Take(blocks[index].size);
      arena.size = std::max(arena.size, arena.offsets[index] + blocks[index].size);
    }
    for (const size_t index : ending[time])
      holes.GiveBack(arena.offsets[index], blocks[index].size);
  }
  return arena;
}

// Returns, for each time, the sum of `weight` over the blocks that are in use.
template <typename Weight>
std::vector<int64_t> InUse(const std::vector<Block>& blocks, int times, Weight weight) {
  std::vector<int64_t> sums(times + 1);
  for (const Block& block : blocks) {
    sums[block.first] += weight(block);
    sums[block.last + 1] -= weight(block);
  }
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  return sums;
}

// Whether a block meets so many others, on average, that PlaceInOrder() would be quadratic.
bool AreCrowded(const std::vector<Block>& blocks, int times) {
  constexpr int64_t kMostMeetings = 64;
  const std::vector<int64_t> counts = InUse(blocks, times, [](const Block&) { return 1; });
  int64_t meetings = 0;
  for (const Block& block : blocks) meetings += counts[block.first];
  return meetings > kMostMeetings * std::ssize(blocks);
}

}  // namespace

Arena PlanArena(const std::vector<Block>& blocks) {
  int times = 1;
  for (const Block& block : blocks) times = std::max(times, block.last + 1);
  const int64_t live = std::ranges::max(InUse(blocks, times, std::mem_fn(&Block::size)));

  // The largest go first. Then, a few times, whatever ended up too high goes before the rest.
  constexpr int kRounds = 24;
  std::vector<size_t> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return blocks[a].size > blocks[b].size; });
  const bool crowded = AreCrowded(blocks, times);
  Arena latest = (crowded ? PlaceInTime : PlaceInOrder)(blocks, order, times);
  Arena best = latest;
  for (int round = 0; !crowded && round < kRounds && best.size > live; ++round) {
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
