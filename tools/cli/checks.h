// SPDX-License-Identifier: MIT
// Checks each step from a stock image to a working NPU, and gives a remedy for those that fail.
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

// Returns the checks in the order in which to fix them. A check is left out if an earlier failure
// makes it pointless.
std::vector<Check> CheckBoard(const Board& board);

Check CheckKernel(const Board& board);
Check CheckSettleDelay(const Board& board);

// Runs one small layer on each core.
Check CheckCores(Device& device);

}  // namespace rocket::cli
