// SPDX-License-Identifier: MIT
#pragma once

#include <functional>
#include <string_view>

#include "userspace/program/program.h"
#include "userspace/program/written.h"

namespace rocket::npu {

// Lays out a Program's buffers, and plans what they hold before the first job.
class MemoryPlanner {
 public:
  static constexpr int64_t kAlignment = 64;

  // The constants are expected to come to about `constant_bytes`.
  MemoryPlanner(Program& program, int64_t constant_bytes, bool separate_weights);

  // Constants that depend on the inputs' sizes have a buffer of their own, so that the Programs for
  // other sizes can share the rest.
  enum class Scope { kAnySize, kTheseSizes };
  BufferRef AddConstant(ByteView bytes, Scope scope = Scope::kAnySize);
  // Adds the constant that `pack` makes of the weights in `source`, which Derive() may remember.
  BufferRef AddWeights(const SharedBytes& source, std::string_view recipe,
                       const std::function<Bytes()>& pack);
  BufferRef AddBuffer(int64_t size, const std::string& name);

  // Wrote() and ReadsPadding() must be called in the order in which the Program runs.
  void Wrote(const Cube& cube, int batch, int64_t groups, int64_t pixels);
  // Has the bytes filled when a Session starts, but for those that are written by now.
  void ReadsPadding(BufferRef start, int64_t size, uint8_t value);

  // Returns the index that the tasks of this use name in their roles.
  int AddScratchUse(const ScratchUse& use) {
    program_.scratch_uses.push_back(use);
    return static_cast<int>(program_.scratch_uses.size()) - 1;
  }

  // Pads the constants, so that no fetch runs off their end.
  void Finish();

 private:
  void Charge(int64_t size);

  Program& program_;
  bool separate_weights_;
  int64_t expected_constants_;
  int constants_[2] = {-1, -1};  // This holds the buffer of each Scope, once there is one.
  int64_t total_bytes_ = 0;
  std::vector<WrittenBytes> written_;
};

}  // namespace rocket::npu
