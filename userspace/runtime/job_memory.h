// SPDX-License-Identifier: MIT
#pragma once

#include <span>
#include <vector>

#include "userspace/device/sim_device.h"
#include "userspace/program/decoder.h"

namespace rocket {

// A copy of the pages that a job touches, in the order of their addresses.
using Snapshot = std::vector<MemoryRegion>;

// The pages of a device's buffers that one job reads or writes, its command words among them.
class JobMemory {
 public:
  // What one task writes.
  struct Output {
    size_t task;
    TaskOutput shape;
    bool floats;
    std::vector<ByteRange> planes;  // Each offset is an address of the NPU.
  };

  // `job` runs the tasks of `step`, and the first buffer that it reads holds their words.
  JobMemory(const hw::Chip& chip, const NpuStep& step, std::span<Buffer* const> buffers,
            const Job& job);

  Snapshot Read() const;
  // Puts back the pages of the buffers that the job may write, which leaves out the constants.
  void Write(const Snapshot& snapshot) const;
  // Fills those same pages of `snapshot` with noise, which is finite if the job reads floats.
  void Scramble(Snapshot& snapshot, uint64_t seed) const;
  // Returns one region for each buffer, in which zeros fill the gaps between the pages.
  Snapshot Joined(const Snapshot& snapshot) const;

  const std::vector<Output>& outputs() const { return outputs_; }

  bool reads_floats() const { return reads_floats_; }

 private:
  struct Pages {
    Buffer* buffer;
    ByteRange range;
    bool writable;
  };

  std::vector<Pages> pages_;
  std::vector<Output> outputs_;
  bool reads_floats_ = false;
};

}  // namespace rocket
