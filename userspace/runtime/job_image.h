// SPDX-License-Identifier: MIT
// A job image is a job recorded from any generator. It holds memory contents, tasks, and the output
// to expect.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/bytes.h"
#include "userspace/device/sim_device.h"
#include "userspace/program/program.h"

namespace rocket {

struct JobImage {
  using Region = MemoryRegion;

  struct Submit {
    bool chained;
    std::vector<hw::TaskLocation> tasks;
    bool never_completes = false;  // It writes its output, and then times out.
  };

  // A cube is expected at `address`. The bytes between its elements are not
  // compared.
  struct Expectation {
    uint32_t address;
    Bytes contents;
    DataType type;
    int64_t channels, height, width;
    int64_t offset, row_stride, group_stride;
    double tolerance;

    int element_bytes() const { return SizeOf(type); }
    int64_t lanes() const { return 16 / element_bytes(); }
    int64_t Position(int64_t channel, int64_t y, int64_t x) const {
      return offset + channel / lanes() * group_stride + y * row_stride + x * 16 +
             channel % lanes() * element_bytes();
    }
  };

  std::vector<Region> regions;
  std::vector<Submit> submits;
  std::vector<Expectation> expectations;
  const hw::Chip* chip = &hw::DefaultChip();

  // Finds the region that holds all `size` bytes. If there is none, it fails and names `what`.
  BufferRef Locate(const char* what, uint32_t address, size_t size) const;
  std::vector<uint64_t> WordsOf(hw::TaskLocation task) const;
  // Returns where the word points, if it holds an address in use.
  std::optional<BufferRef> TargetOf(uint64_t word) const;
};

// A job as one device ran it.
struct Recording {
  JobImage image;  // It has one submit and no expectation.
  JobResult result;
  // These are the regions after the job. One that had not changed is empty.
  std::vector<Bytes> returned;
};

// The result has a buffer for each region and a step for each submit, but no tensors.
Program ToProgram(const JobImage& image);

}  // namespace rocket
