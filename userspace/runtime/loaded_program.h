// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "userspace/device/device.h"
#include "userspace/program/program.h"

namespace rocket {

// A Program whose constants are in the memory of a Device, which must outlive it. Any number of
// Sessions, on any threads, share them.
class LoadedProgram {
 public:
  enum class HostCopy { kDrop, kKeep };

  LoadedProgram(Device& device, Program program, HostCopy host_copy = HostCopy::kDrop);

  Device& device() const { return device_; }
  const Program& program() const { return program_; }

  // Null for a buffer of activations.
  Buffer* constants(size_t index) const { return constants_[index].get(); }
  // A new buffer for entry `index` of the Program's, as a run needs to find it.
  std::unique_ptr<Buffer> CreateBuffer(size_t index) const;

  // Counts through the cores in turn, for Sessions that are to run at once.
  int NextLane() const { return lanes_++ % program().chip->cores; }

 private:
  Device& device_;
  Program program_;
  std::vector<std::unique_ptr<Buffer>> constants_;
  mutable std::atomic<unsigned> lanes_ = 0;
};

}  // namespace rocket
