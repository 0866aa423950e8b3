// SPDX-License-Identifier: MIT
// A matrix product whose weights stay on the device, for any number of rows up to a limit.
#pragma once

#include <map>

#include "userspace/cpu/staged_matmul.h"
#include "userspace/runtime/submit.h"

namespace rocket {

// For one thread at a time. The Device must outlive it.
class MatmulEngine {
 public:
  // `shape.rows` is the limit. Each `group` of the depth has scales of its own; 0 leaves that to
  // the precision.
  MatmulEngine(Device& device, Precision precision, const MatmulShape& shape, int group = 0,
               std::optional<int> core = std::nullopt);

  const MatmulLayout& layout() const { return largest_; }

  // Floats or int8, as [batch, columns, depth], or if `transposed` [batch, depth, columns]. int8
  // weights may have `scales`, as [batch, columns, groups].
  void SetWeights(DataType type, ByteView weights, bool transposed = false,
                  std::span<const float> scales = {});

  // From [batch, rows, depth] to [batch, rows, columns].
  void Run(int rows, std::span<const float> input, std::span<float> output);
  // The exact sums, with int8 weights that have no scales.
  void Run(int rows, std::span<const int8_t> input, std::span<int32_t> output);

  // Jobs exist for a few row counts. This one runs `rows`, with rows of zeros after them.
  int LaunchRows(int rows) const;

  // For debugging: all that the NPU would read as the input.
  Bytes DumpInput() { return buffers_[kLeft]->CopyOut(); }

 private:
  enum { kLeft, kRight, kSums, kTable };

  template <typename In, typename Out>
  void RunAs(DataType type, int rows, std::span<const In> input, std::span<Out> output);
  void Prepare(int rows);
  Submit& SubmitFor(const MatmulLayout& layout);

  Device& device_;
  std::optional<int> core_;
  int most_rows_;
  int groups_;
  MatmulLayout largest_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::map<int, Submit> submits_;  // By their rows.
  RowScales left_scales_, right_scales_;
  bool plain_integers_ = false;

  // Of the latest run.
  int rows_ = 0;
  MatmulLayout launch_ = largest_;
  Ranges input_ranges_, sum_ranges_;
  std::vector<bool> dirty_;  // For each atom of the input: whether it may not be zero.
};

}  // namespace rocket
