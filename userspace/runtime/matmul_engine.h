// SPDX-License-Identifier: MIT
// A matrix multiplication whose weights stay on the device, for any number of rows up to a limit.
// It is a Model of one MatMul, with a Session for each of a few row counts.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "userspace/runtime/session.h"

namespace rocket {

// One thread at a time may use it. The Device must outlive it.
class MatmulEngine {
 public:
  // `shape.rows` is the limit. Each `group` of values along the depth has a scale of its own, and 0
  // asks for the precision's default.
  MatmulEngine(Device& device, Precision precision, const MatmulShape& shape, int group = 0,
               std::optional<int> core = std::nullopt);

  // A row of floats is staged as this many, which the layout counts.
  int terms() const { return terms_; }
  const MatmulLayout& layout() const { return matmul().layout; }

  // The weights are floats or int8, as [batch, columns, depth], or as [batch, depth, columns] if
  // `transposed`. int8 weights may have `scales`, as [batch, columns, groups]. Floats that must
  // become integers are rotated first, and so are the rows that they then meet.
  void SetWeights(DataType type, ByteView weights, bool transposed = false,
                  std::span<const float> scales = {});

  // Multiplies [batch, rows, depth] by the weights, which gives [batch, rows, columns].
  void Run(int rows, std::span<const float> input, std::span<float> output);
  // Gives the exact sums. It needs int8 weights that have no scales.
  void Run(int rows, std::span<const int8_t> input, std::span<int32_t> output);

  // Returns all that the NPU would read as the input, for debugging.
  Bytes DumpInput() { return largest_->buffer(matmul().staged_left).CopyOut(); }

 private:
  const StagedMatmul& matmul() const { return model_.loaded()->program().matmuls[0]; }
  Session& SessionFor(int rows);
  void ClearPadding(const MatmulLayout& launch, int rows);
  template <typename In, typename Out>
  void RunAs(DataType type, int rows, std::span<const In> input, std::span<Out> output);

  std::optional<int> core_;
  int max_rows_;
  int terms_;
  int group_;
  Model model_;
  std::optional<Session> largest_;  // The other Sessions work in its buffers.
  std::map<int, Session> smaller_;  // The key is the count of rows that each launches.
  RowScales weight_scales_;
  bool plain_integers_ = false;
  bool rotated_ = false;
  int last_launch_ = 0;  // How many rows the latest run launched,
  int last_rows_ = 0;    // and how many of those were the caller's.
};

}  // namespace rocket
