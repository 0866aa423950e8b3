// SPDX-License-Identifier: MIT
// Writes a task's output to memory, with the damage that its hazards do.
#pragma once

#include "userspace/sim/rk3576/cna.h"

namespace rocket::sim::rk3576 {

class Writer {
 public:
  // Nobody knows what lands in the lanes past the last channel, so nothing may rely on it.
  static constexpr uint8_t kDeadLane = 0x6b;

  static Writer OfDpu(Task& task);
  // It also checks the DPU's copies of the convolution's shape.
  static Writer OfConvolution(Task& task, const StreamShape& shape);
  static Writer OfPpu(Task& task);

  int groups() const { return DivideUp(channels, lanes); }

  void SkipAfterRows(int64_t atoms);

  // Checks the DPU's fields that follow from its writing `count` groups in each pass.
  void ExpectPasses(int count, bool convolves) const;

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
  int64_t row_gap = 0;  // This many atoms are skipped after each row.
  uint32_t byte_enable = 0xffff;
  uint16_t filler = 0;  // Unless it is 0, the lanes past the last channel get it.

 private:
  void WriteRow(int group, int row, ByteView atoms) const;
  int64_t AddressOf(int group, int row) const;
};

}  // namespace rocket::sim::rk3576
