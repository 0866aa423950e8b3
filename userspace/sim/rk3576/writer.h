// SPDX-License-Identifier: MIT
// Puts a task's output in memory, as its hazards leave it.
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim {

class Writer {
 public:
  static Writer OfDpu(Task& task);
  static Writer OfPpu(Task& task);

  int groups() const { return DivideUp(channels, lanes); }

  // `plane` has an atom for each pixel.
  void WriteGroup(int group, ByteView plane) const;
  // For a task that was abandoned.
  void WriteNoise() const;

  Task& task;
  int width, height, channels;
  int lanes = 16;  // Channels in an atom.
  int64_t address;
  int64_t group_stride;  // In atoms, like the next.
  int64_t pass_stride;
  int pass_groups;
  uint32_t byte_enable = 0xffff;

 private:
  void WriteRow(int group, int row, ByteView atoms) const;
  int64_t AddressOf(int group, int row) const;
};

}  // namespace rocket::sim
