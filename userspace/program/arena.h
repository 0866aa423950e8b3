// SPDX-License-Identifier: MIT
// Places blocks in one stretch of memory, so that blocks whose lifetimes do not overlap can share
// it.
#pragma once

#include <cstdint>
#include <vector>

namespace rocket {

struct Block {
  int64_t size;
  int first;  // The block is in use from time `first` to time `last`, both included.
  int last;
};

struct Arena {
  std::vector<int64_t> offsets;  // Each is a sum of block sizes, and so is as aligned as they are.
  int64_t size = 0;
  int64_t live = 0;  // The most bytes that are in use at one time. No arena can be smaller.
};

Arena PlanArena(const std::vector<Block>& blocks);

// Gives every block memory of its own.
Arena OneAfterAnother(const std::vector<Block>& blocks);

}  // namespace rocket
