// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "userspace/device/device.h"
#include "userspace/program/program.h"

namespace rocket {

// The buffers of constants that are on one device, by a digest of their contents.
using ConstantBuffers = std::map<std::string, std::weak_ptr<Buffer>>;

// A Program whose constants are in the memory of a Device, which must outlive it. Any number of
// Sessions, on any threads, share them.
class LoadedProgram {
 public:
  // Whether the Program keeps its own copy of the constants that went to the device.
  enum class HostCopy { kDrop, kKeep };

  // It shares those of its buffers of constants that `shared` has, and adds the others to that.
  LoadedProgram(Device& device, Program program, HostCopy host_copy = HostCopy::kDrop,
                ConstantBuffers* shared = nullptr);
  // `program` has the buffers of `other`, whose constants it shares.
  LoadedProgram(const LoadedProgram& other, Program program);

  Device& device() const { return device_; }
  const Program& program() const { return program_; }

  // Returns the Program with its constants read back from the device. This makes no call on the
  // device, so a forked child may do it, even if its parent has closed the buffers.
  Program WithConstants() const;

  // Returns null for a buffer of activations.
  Buffer* constants(size_t index) const { return constants_[index].get(); }
  // Creates entry `index` of the Program's buffers, filled as the first run needs it.
  std::unique_ptr<Buffer> CreateBuffer(size_t index) const;

  // Counts through the cores in turn, for Sessions that are to run at once.
  int NextLane() const { return lanes_++ % program().chip->cores; }

 private:
  std::shared_ptr<Buffer> SharedBuffer(size_t index, ConstantBuffers& shared) const;

  Device& device_;
  Program program_;
  std::vector<std::shared_ptr<Buffer>> constants_;
  mutable std::atomic<unsigned> lanes_ = 0;
};

}  // namespace rocket
