// SPDX-License-Identifier: MIT
// The steps from a stock image to a working NPU, each with the remedy if it is missing.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/board.h"
#include "userspace/device/device.h"

namespace rocket::cli {

struct Check {
  std::string name;
  std::string found;
  std::string remedy;  // Empty if it passed.

  bool passed() const { return remedy.empty(); }
};

// In the order in which to mend them. One that an earlier failure makes pointless is left out.
std::vector<Check> CheckBoard(const Board& board);

Check CheckKernel(const Board& board);
Check CheckSettleDelay(const Board& board);

// Runs one small layer on each core.
Check CheckCores(Device& device);

}  // namespace rocket::cli
