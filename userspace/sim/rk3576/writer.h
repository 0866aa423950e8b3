// SPDX-License-Identifier: MIT
// Writes a task's output to memory, with the damage that its hazards do.
#pragma once

#include "userspace/sim/rk3576/task.h"

namespace rocket::sim::rk3576 {

class Writer {
 public:
  static Writer OfDpu(Task& task);
  static Writer OfPpu(Task& task);

  int groups() const { return DivideUp(channels, lanes); }

  // `plane` has an atom for each pixel.
  void WriteGroup(int group, ByteView plane) const;
  // Writes the wrong bytes that an abandoned task leaves.
  void WriteNoise() const;

  Task& task;
  int width, height, channels;
  int lanes = 16;  // The number of channels in an atom.
  int64_t address;
  int64_t group_stride;  // Both strides count atoms.
  int64_t pass_stride;
  int pass_groups;
  uint32_t byte_enable = 0xffff;

 private:
  void WriteRow(int group, int row, ByteView atoms) const;
  int64_t AddressOf(int group, int row) const;
};

}  // namespace rocket::sim::rk3576
