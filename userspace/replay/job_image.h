// SPDX-License-Identifier: MIT
// A job recorded from any generator: memory contents, tasks, and the output to expect.
// docs/cli.md describes the folder.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/bytes.h"
#include "userspace/hw/command.h"

namespace rocket {

struct JobImage {
  struct Region {
    uint32_t address;
    Bytes contents;
  };

  struct Submit {
    bool chained;
    std::vector<hw::TaskLocation> tasks;
  };

  // An int8 cube at `address`. The bytes between its elements are not compared.
  struct Expectation {
    uint32_t address;
    Bytes contents;
    int64_t channels, height, width;
    int64_t offset, row_stride, group_stride;
    int tolerance;

    int64_t Position(int64_t channel, int64_t y, int64_t x) const {
      return offset + channel / 16 * group_stride + y * row_stride + x * 16 + channel % 16;
    }
  };

  std::vector<Region> regions;
  std::vector<Submit> submits;
  std::vector<Expectation> expectations;
};

// `path` is the folder, or the job.json in it.
JobImage LoadJobImage(const std::string& path);

}  // namespace rocket
