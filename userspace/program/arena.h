// SPDX-License-Identifier: MIT
// Gives memory to blocks that each live for a while.
#pragma once

#include <cstdint>
#include <vector>

namespace rocket {

struct Block {
  int64_t size;
  int first;  // The times at which it is in use, both included.
  int last;
};

struct Arena {
  std::vector<int64_t> offsets;  // Sums of the blocks' sizes, so as aligned as those are.
  int64_t size = 0;
  int64_t live = 0;  // The most that is in use at one time. No arena can be smaller.
};

Arena PlanArena(const std::vector<Block>& blocks);

// As if all lived for ever.
Arena OneAfterAnother(const std::vector<Block>& blocks);

}  // namespace rocket
