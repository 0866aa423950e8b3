// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/program/program.h"

namespace rocket::compiler {

// Lays out a Program's buffers, and plans what they hold before the first job.
class MemoryPlanner {
 public:
  explicit MemoryPlanner(Program& program) : program_(program) {}

  BufferRef AddConstant(ByteView bytes);

  // `written_channels` is what the producer writes. Cache maintenance covers whole buffers, so a
  // cube that the host touches gets one of its own.
  const Cube& AddCube(TensorId id, int64_t group_stride, int written_channels, bool host_touches);

  // For an input that stays interleaved.
  const Cube& AddImage(TensorId id);
  Cube AddScratch(CubeLayout layout, int batch);

  void Finish();

 private:
  BufferRef Reserve(int& buffer, int64_t size, const std::string& name);

  Program& program_;
  int constants_ = -1;
  int activations_ = -1;
  int64_t total_bytes_ = 0;
  std::vector<Fill> padding_;
};

}  // namespace rocket::compiler
